#include "app/commands/folder.h"

#include <fmt/format.h>

#include "app/commands/own_files.h"
#include "base/call_files.h"

namespace hexfit {

Option folder_option() { return {"-o,--output", "DIR", "The folder to write into; it is made if it is missing", true}; }

std::vector<std::string> write_folder(const Call& call, const StaticModel& model, std::vector<OutputFile> files,
                                      std::vector<std::string>& notes) {
  const std::filesystem::path folder = call.value("-o");
  if (folder == "-") throw BadInput("-o -: several files cannot go to standard output", "name a folder");
  std::vector<std::string> paths;
  for (OutputFile& file : files) {
    file.path = folder / file.path;
    require_not_input(paths.emplace_back(file.path));
  }
  for (const std::string& path : paths) require_own_in_folder(path);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw BadInput(fmt::format("-o {}: it cannot be made a folder: {}", printable(folder.string()), error.message()),
                   "name a writable folder");
  }
  write_files(files);
  if (const std::vector<std::string> absent = model.document.absent_files(); !absent.empty()) {
    notes.push_back(
        fmt::format("The weights are absent, so the references to them are kept: copy {}{} into the folder.", absent[0],
                    absent.size() > 1 ? fmt::format(" and {} more", absent.size() - 1) : ""));
  }
  return paths;
}

}  // namespace hexfit
