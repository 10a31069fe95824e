// The public header's functions: a command's reply or exception, as a result.
#include <unistd.h>

#include "app/commands/command.h"
#include "app/commands/failure.h"
#include "app/commands/own_files.h"
#include "base/call_files.h"
#include "base/descriptor.h"

namespace hexfit {
namespace {

bool is_standard_output(const std::string& path) {
  return is_open_as(path, STDOUT_FILENO) && !is_open_as("/dev/null", STDOUT_FILENO);
}

Result run_words(const std::vector<std::string>& words, const std::shared_ptr<const std::string>& model) {
  const ParsedWords parsed = parse_words(words);
  if (parsed.command == nullptr) return {.text = parsed.help};
  Call call{parsed.settings, model};
  for (auto& [name, value] : call.settings) {
    if (!model && (name == "MODEL" || name == "A" || name == "B")) value = model_in(value);
  }
  CallFiles record;
  protect_named_files(call.settings);
  if (const std::optional<Setting> dumps = call.find("--dump-mps")) {
    for (const Setting& setting : call.settings) {  // Dumps are written before `diff` opens its second model.
      if (!setting.name.starts_with('-') && !model) protect_model(setting.value);
    }
    declare_dumps(dumps->value);
  }
  const Reply reply = parsed.command->run(call);
  const bool json_asked = call.find("--json").has_value();
  const bool prints_file = std::ranges::any_of(reply.files, is_standard_output, &OutputFile::path);
  if (prints_file && json_asked)
    throw BadInput("--json and an output file both use standard output", "leave one out, or name a file");
  write_files(reply.files);
  Result result{.text = prints_file ? "" : reply.text, .json = reply.json.dump() + "\n", .json_asked = json_asked};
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
