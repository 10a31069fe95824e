#include "app/commands/failure.h"

#include <fmt/format.h>

#include <new>

#include "base/interrupt.h"
#include "base/text.h"

namespace hexfit {
namespace {

/// A message may span lines; nothing else in it may steer the terminal.
std::string indented(std::string_view message) {
  std::string text;
  while (!message.empty()) text += (text.empty() ? "" : "\n       ") + printable(take_until(message, '\n'));
  return text;
}

}  // namespace

std::string described(const Error& error) {
  return indented(error.what()) + (error.fix().empty() ? "" : "\n  fix: " + indented(error.fix()));
}

Result failed_result() {
  try {
    throw;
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
                                     "please report it, with this call and its files"))};
  }
}

}  // namespace hexfit
