#include "app/study/sweep.h"

#include <algorithm>

#include "app/answer/answer.h"
#include "app/answer/attribution.h"
#include "app/commands/command.h"
#include "app/report/page.h"
#include "app/report/plan_json.h"
#include "app/report/sweep_report.h"
#include "app/report/terminal.h"

namespace hexfit {
namespace {

std::string most_spilled_layer(const Answer& answer) {
  const Plan& plan = answer.judged_plan();
  for (const TensorTraffic& entry : avoidable_traffic(plan)) {
    if (entry.traffic.spill > 0) return layer_name(plan.graph[entry.tensor]);
  }
  return {};
}

Reply sweep(const Call& call) {
  const SweepGrid grid = parse_sweep(call.settings);
  const auto csv = call.output("--csv");
  const auto chart = call.output("--chart");
  const auto html = call.output("--html");
  std::vector<Settings> variants(grid.points());
  for (std::size_t i = 0; i < variants.size(); ++i) variants[i] = grid.settings(i);
  for (const SweepAxis& axis : grid.axes) protect_named_files(axis.settings);

  const ModelSource model{call.value("MODEL"), call.model_bytes};
  std::vector<SweepPoint> points(variants.size());
  const std::vector<VariantFailure> failures =
      answer_variants(model, variants, [&](std::size_t i, const Answer& answer) {
        points[i] = {judged(answer), plan_json(answer), most_spilled_layer(answer), answer.model.missing};
      });
  if (std::ranges::none_of(points, [](const SweepPoint& point) { return point.figures.has_value(); })) {
    std::rethrow_exception(failures[0].error);
  }
  for (std::size_t i = 0; i < points.size(); ++i) points[i].error = failures[i].message;

  const Request first = parse_request(model, variants[0]);
  Reply reply{sweep_text(grid, points, first.forecast && !first.judge_plan) + note_lines(target_notes(first)),
              sweep_json(grid, points), missing_in(points).empty()};
  if (csv) reply.files.emplace_back(*csv, sweep_csv(grid, points));
  if (chart) reply.files.emplace_back(*chart, charts_svg(sweep_charts(grid, points)));
  if (html) reply.files.emplace_back(*html, chart_page("hexfit sweep", reply.text, sweep_charts(grid, points)));
  return reply;
}

}  // namespace

Command sweep_command() {
  return {.name = "sweep",
          .summary = "How does it vary? Give lists to --vtcm, --target, --precision, --dim, --context or --chunk",
          .examples = {"sweep model.onnx --vtcm 2,4,8 --precision fp16,w8a8 --csv sweep.csv --chart sweep.svg",
                       "sweep config.json --precision w4a16 --kv-cache append --context 1024,4096 --chunk 1,128"},
          .options = {model_argument(),
                      {"--csv", "FILE", "Write a row for each point"},
                      {"--chart", "FILE.svg", "Draw time and spills along the last list"},
                      {"--html", "FILE", "Write the table and the chart as a page"}},
          .takes = Takes::kAllOptions,
          .run = sweep};
}

}  // namespace hexfit
