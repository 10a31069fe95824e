// The public header's functions: a command's reply or exception, as a result.
#include <fmt/format.h>

#include <new>

#include "base/interrupt.h"
#include "base/text.h"
#include "commands/words.h"

namespace hexfit {
namespace {

/// A message may span lines; nothing else in it may steer the terminal.
std::string indented(std::string_view message) {
  const std::size_t end = message.find('\n');
  if (end == std::string_view::npos) return printable(message);
  std::string text;
  for (std::size_t first = 0; first < message.size();) {
    const std::size_t last = std::min(message.find('\n', first), message.size());
    text += (first == 0 ? "" : "\n       ") + printable(message.substr(first, last - first));
    first = last + 1;
  }
  return text;
}

std::string described(const Error& error) {
  return indented(error.what()) + (error.fix().empty() ? "" : "\n  fix: " + indented(error.fix()));
}

Result run_words(const std::vector<std::string>& words, const std::shared_ptr<const std::string>& model) {
  const ParsedWords parsed = parse_words(words);
  if (parsed.command == nullptr) return {.text = parsed.help};
  const Call call{parsed.settings, model};
  const Reply reply = parsed.command->run(call);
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
  } catch (const Unmet& error) {
    return {.status = Status::kUnmet, .error = described(error)};
  } catch (const Error& error) {
    return {.status = Status::kBadInput, .error = described(error)};
  } catch (const Interrupted& error) {
    return {.status = Status::kInterrupted, .error = error.what()};
  } catch (const std::bad_alloc&) {
    return {.status = Status::kBadInput,
            .error = described(
                Error("out of memory", "use smaller dimensions, or a part of the model with --from and --to"))};
  } catch (const std::exception& error) {
    return {.status = Status::kBug,
            .error = described(Error(fmt::format("a fault in hexfit: {}", error.what()),
                                     "please report it, with the model and this call"))};
  }
}

std::string_view version() { return HEXFIT_VERSION; }

}  // namespace hexfit
