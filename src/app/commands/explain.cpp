#include "app/commands/command.h"
#include "app/report/explanation.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "app/report/terms.h"

namespace hexfit {
namespace {

Reply explain_model(const Call& call) {
  constexpr std::size_t kMostRows = 12;
  Request request = call.request();
  request.outlook = false;
  const Answer result = answer(request);
  const std::optional<Setting> layer = call.find("--layer");
  Explanation explanation = explain(result, layer ? std::optional(layer->value) : std::nullopt, kMostRows);
  std::string text = headline(result);
  for (const ReportSection& section : explanation.sections) {
    text += "\n" + paragraph(section.lead) + table(section.rows, section.alignment);
  }
  explanation.json["plan"] = plan_json(result);
  text += warning_lines("Incomplete", result.model.missing);
  return {text + term_lines(text, result.model) + "\nEstimated, not measured.\n", std::move(explanation.json),
          result.complete()};
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .summary = "Where does the time go, and why does it spill?",
          .examples = {"explain model.onnx --vtcm 4", "explain model.onnx --layer /down1"},
          .options = {model_argument(), {"--layer", "NAME", "Only this node, tensor or module"}},
          .takes = Takes::kAllOptions,
          .run = explain_model};
}

}  // namespace hexfit
