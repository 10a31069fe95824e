// The public header's functions: a command's reply or exception, as a result.
#include "app/commands/invoke.h"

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

/// The text of the page among `files`. It stays among them only if it has a path.
std::string take_page(std::vector<OutputFile>& files, const Call& call) {
  const std::string path = call.find("--html").value_or(Setting{}).value;
  const auto file = std::ranges::find(files, path, &OutputFile::path);
  if (file == files.end()) return {};
  std::string page;
  for (const LazyBytes& piece : file->pieces) page += piece.load().view;
  if (path.empty()) files.erase(file);
  return page;
}

Outcome run_words(const Invocation& invocation) {
  const ParsedWords parsed = parse_words(invocation.words);
  if (parsed.command == nullptr) return {{.text = parsed.help}};
  Call call{parsed.settings, invocation.model, invocation.second_model, invocation.keeps_page};
  const auto is_model_path = [&](const std::string& name) {
    return name == "B" ? !call.second_model_bytes : !name.starts_with('-') && !call.model_bytes;
  };
  for (auto& [name, value] : call.settings) {
    if (is_model_path(name) && (name == "MODEL" || name == "A" || name == "B")) value = model_in(value);
  }
  CallFiles record;
  protect_named_files(call.settings);
  if (const std::optional<Setting> dumps = call.find("--dump-mps")) {
    for (const Setting& setting : call.settings) {  // Dumps are written before `diff` opens its second model.
      if (is_model_path(setting.name)) protect_model(setting.value);
    }
    declare_dumps(dumps->value);
  }
  Reply reply = parsed.command->run(call);
  std::string page = call.keeps_page ? take_page(reply.files, call) : "";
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
    result.error = "the answer is incomplete; it names what it leaves out";
  }
  return {std::move(result), std::move(page)};
}

}  // namespace

Outcome perform(const Invocation& invocation) {
  try {
    return run_words(invocation);
  } catch (const std::exception&) {
    return {failed_result()};
  }
}

Result invoke(const std::vector<std::string>& words, const std::shared_ptr<const std::string>& model) {
  return perform({words, model}).result;
}

std::string_view version() { return HEXFIT_VERSION; }

}  // namespace hexfit
