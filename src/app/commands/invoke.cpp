// The public header's functions: a command's reply or exception, as a result.
#include "app/commands/failure.h"
#include "app/commands/words.h"
#include "base/files.h"
#include "base/output_files.h"

namespace hexfit {
namespace {

Result run_words(const std::vector<std::string>& words, const std::shared_ptr<const std::string>& model) {
  const ParsedWords parsed = parse_words(words);
  if (parsed.command == nullptr) return {.text = parsed.help};
  const Call call{parsed.settings, model};
  const KeptPipes pipes(call.paths());
  const Reply reply = parsed.command->run(call);
  OutputFiles files;
  for (const auto& [path, bytes] : reply.files) files.add(path, bytes);
  files.commit();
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
