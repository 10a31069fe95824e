// The public header's functions: a command's reply or exception, as a result.
#include "app/commands/command.h"
#include "app/commands/failure.h"
#include "base/call_files.h"

namespace hexfit {
namespace {

/// Declares the old files that --dump-mps would replace: index.csv and 0000_name.mps, also in a sweep's folders.
void declare_dumps(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("variant_") && !entry.is_symlink(ignored)) declare_dumps(entry);
    if (name == "index.csv" || (name.ends_with(".mps") && name.find_first_not_of("0123456789") == name.find('_')))
      declare_output(entry.path());
  }
}

Result run_words(const std::vector<std::string>& words, const std::shared_ptr<const std::string>& model) {
  const ParsedWords parsed = parse_words(words);
  if (parsed.command == nullptr) return {.text = parsed.help};
  const Call call{parsed.settings, model};
  CallFiles record;
  protect_named_files(call.settings);
  if (const std::optional<Setting> dumps = call.find("--dump-mps")) {
    for (const Setting& setting : call.settings) {  // Dumps are written before `diff` opens its second model.
      if (!setting.name.starts_with('-') && !model) protect_model(setting.value);
    }
    declare_dumps(dumps->value);
  }
  const Reply reply = parsed.command->run(call);
  write_files(reply.files);
  Result result{.text = reply.text, .json = reply.json.dump() + "\n", .json_asked = call.find("--json").has_value()};
  if (reply.unmet) {
    result.status = Status::kUnmet;
    result.error = described(*reply.unmet);
  } else if (!reply.complete) {
    result.status = Status::kIncomplete;
    result.error = "the answer is incomplete; it names what could not be sized or priced";
  }
  return result;
}

}  // namespace

Result invoke(const std::vector<std::string>& words, const std::shared_ptr<const std::string>& model) {
  try {
    return run_words(words, model);
  } catch (const std::exception&) {
    return failed_result();
  }
}

std::string_view version() { return HEXFIT_VERSION; }

}  // namespace hexfit
