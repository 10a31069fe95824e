#include "app/commands/folder.h"

#include <fmt/format.h>

namespace hexfit {

Option folder_option() { return {"-o,--output", "DIR", "The folder to write into; it is made if it is missing", true}; }

Written write_folder(const Call& call, const StaticModel& model, const std::vector<PartToWrite>& parts,
                     const std::vector<TextToWrite>& texts, std::vector<std::string>& notes) {
  Written written = write_parts(model, parts, texts, call.value("-o"), call.paths());
  if (const std::size_t absent = written.absent.size(); absent > 0) {
    notes.push_back(
        fmt::format("The weights are absent, so the references to them are kept: copy {}{} into the folder.",
                    written.absent[0], absent > 1 ? fmt::format(" and {} more", absent - 1) : ""));
  }
  return written;
}

}  // namespace hexfit
