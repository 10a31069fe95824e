#include <fmt/format.h>

#include "app/answer/answer.h"
#include "app/commands/command.h"
#include "app/report/forecast_report.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "base/text.h"

namespace hexfit {
namespace {

Reply run_forecast(const Call& call) {
  Request request = call.request();
  request.outlook = false;
  const Machine machine = machine_for(request);
  const Model model = import_for(request);
  const Forecast forecast = forecast_for(request, model, machine).at_budget;
  std::vector<std::string> notes = time_notes(request, machine, forecast.estimate);
  notes.insert(notes.end(), forecast.notes.begin(), forecast.notes.end());
  const VendorTraffic& traffic = forecast.traffic;
  const Rows rows{{"Time", format_figure(forecast.estimate.latency.expected) + " ms"},
                  {"Spilled", format_bytes(traffic.spill)},
                  {"Filled", format_bytes(traffic.fill)},
                  {"Read in all", format_bytes(traffic.read_total)},
                  {"Written in all", format_bytes(traffic.write_total)}};
  const std::string title = fmt::format("Qualcomm's compiler is expected to {} {} in {} on {}, at level {}.",
                                        forecast.fits() ? "fit" : "spill", model.name, format_bytes(machine.vtcm),
                                        full_name(machine.target), forecast.level);
  return {paragraph(title) + table(rows, "lr") + warning_lines("Incomplete", model.missing) + note_lines(notes) +
              note_lines(target_notes(request)) + "Estimated, not measured.\n",
          Json::object({{"forecast", forecast_json(forecast)},
                        {"complete", model.missing.empty()},
                        {"warnings", warnings_json(model, model.warnings)},
                        {"notes", Json::list(notes)}}),
          model.missing.empty()};
}

}  // namespace

Command forecast_command() {
  return {.name = "forecast",
          .summary = "Only the forecast of Qualcomm's compiler, without a search for a better plan",
          .examples = {"forecast model.onnx --vtcm 4 --vendor-level 3"},
          .options = {model_argument()},
          .takes = Takes::kAllOptions,
          .run = run_forecast};
}

}  // namespace hexfit
