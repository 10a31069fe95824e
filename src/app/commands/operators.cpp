#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/commands/command.h"
#include "app/report/terminal.h"
#include "onnx/import/translators.h"

namespace hexfit {
namespace {

Reply operators(const Call&) {
  const std::vector<std::string> names = translators().names();
  return {paragraph(fmt::to_string(fmt::join(names, ", "))), Json::object({{"operators", Json::list(names)}})};
}

}  // namespace

Command operators_command() {
  return {.name = "operators",
          .summary = "Which ONNX operators can hexfit plan?",
          .examples = {"operators"},
          .run = operators};
}

}  // namespace hexfit
