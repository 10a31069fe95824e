// What `plan --verbose` adds: hexfit's own plan, beside the forecast.
#include <fmt/format.h>

#include "app/answer/attribution.h"
#include "app/report/forecast_report.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "app/report/terminal.h"
#include "base/text.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

constexpr std::size_t kLayersNamed = 3;  // Layers on the screen.

std::string traffic_lines(const Plan& plan) {
  const Traffic& traffic = plan.traffic;
  Rows rows{{"Weights", format_bytes(traffic.weights), "moved in any plan"},
            {"Inputs and outputs", format_bytes(traffic.inputs + traffic.outputs), "moved in any plan"}};
  if (!plan.fits()) {
    rows.push_back({"Spilled and read back", format_bytes(traffic.spill + traffic.fill),
                    fmt::format("using {} of main memory", format_bytes(plan.spill_buffer_bytes))});
  }
  if (traffic.reread > 0) {
    rows.push_back({"Read again", format_bytes(traffic.reread),
                    traffic.reread > traffic.weights ? "more than the weights: they or the inputs cannot stay on chip"
                                                     : "weights or inputs that cannot stay on chip"});
  }
  if (plan.machine.cores > 1) rows.push_back({"Between cores", format_bytes(traffic.inter_core)});
  return fmt::format("Each run of hexfit's plan moves {} to and from main memory\n", format_bytes(traffic.total())) +
         table(rows, "lr");
}

std::string spill_lines(const Plan& plan, bool of_forecast) {
  const std::int64_t avoidable = plan.traffic.avoidable() - plan.traffic.inter_core;
  Rows rows;
  for (const TensorTraffic& entry : avoidable_traffic(plan)) {
    if (rows.size() == kLayersNamed) break;
    const Tensor& tensor = plan.graph[entry.tensor];
    const char* fate = entry.traffic.spill > 0 ? "kept until" : "read again for";
    rows.push_back(
        {format_share(entry.traffic.avoidable(), avoidable), layer_name(tensor),
         fmt::format("{}, {} {}", format_bytes(packed_size(tensor)), fate, layer_name(plan.graph[entry.last_reader]))});
  }
  if (of_forecast) return "Most of what Qualcomm's compiler is expected to spill\n" + table(rows, "r");
  return fmt::format("Most of the {} that more VTCM would save\n", format_bytes(avoidable)) + table(rows, "r");
}

std::string most_moving_lines(const Plan& plan) {
  Rows rows;
  for (const LayerTraffic& layer : traffic_by_layer(plan)) {
    if (rows.size() == kLayersNamed) break;
    rows.push_back({format_share(layer.bytes, plan.traffic.total()), layer.layer,
                    format_bytes(layer.bytes) + (2 * layer.weight_bytes > layer.bytes ? ", mostly weights" : "")});
  }
  return rows.empty() ? "" : "The layers that move most\n" + table(rows, "r");
}

std::string attribution_lines(const Answer& answer) {
  if (answer.forecast && !answer.forecast->fits()) return spill_lines(answer.forecast->plan, true);
  const Plan& plan = answer.plan;
  return plan.fits() && plan.traffic.reread <= plan.traffic.weights ? most_moving_lines(plan)
                                                                    : spill_lines(plan, false);
}

std::string cast_lines(const Plan& plan) {
  if (plan.casts.empty()) return {};
  Rows rows;
  for (const Cast& cast : plan.casts) {
    const Tensor& tensor = plan.graph[cast.tensor];
    rows.push_back({tensor.name, fmt::format("to {}", name(tensor.stored)), "saves " + format_bytes(cast.bytes_saved)});
  }
  return "\nRelaxed precision casts, which change the outputs slightly\n" + table(rows);
}

std::string quality_sentence(const Plan& plan, Effort effort) {
  const std::int64_t gap = plan.traffic.total() - plan.bound_bytes;
  if (plan.traffic.avoidable() == 0) return "No plan moves less";
  if (gap == 0) return "No placement of these tiles in this order moves less";
  // The quick search proves only a loose bound, so its gap would say more about the bound than about the plan.
  if (effort == Effort::kQuick) return "--effort normal searches further, and says how near the least traffic it comes";
  return fmt::format("It is within {} of the least traffic for these tiles in this order",
                     format_share(gap, plan.bound_bytes));
}

std::string search_lines(const Plan& plan, Effort effort) {
  return paragraph(
      fmt::format("hexfit's plan has {} tasks in a {} schedule (peak {}). Layers are grouped by {}, and tasks ordered "
                  "by {}. Placement: {}. {}.",
                  format_count(std::ssize(plan.steps)), schedule_size(plan), format_bytes(plan.schedule_peak_bytes),
                  plan.partitioned_by, plan.ordered_by, plan.placed_by, quality_sentence(plan, effort)));
}

std::string forecast_lines(const Answer& answer) {
  if (!answer.forecast) return {};
  const auto smallest = answer.outlook.smallest_fit_bytes;
  return paragraph(
             "hexfit also searches for a plan of its own, which shows what the chip could do. No device runs it.") +
         forecast_table(answer) +
         (smallest ? fmt::format("Qualcomm's compiler is expected to need {} of VTCM to spill nothing.\n",
                                 format_bytes(*smallest))
                   : "") +
         "\n";
}

}  // namespace

std::string own_plan_lines(const Answer& answer) {
  const Plan& plan = answer.plan;
  return forecast_lines(answer) + traffic_lines(plan) + "\n" + attribution_lines(answer) + cast_lines(plan) + "\n" +
         search_lines(plan, answer.request.policy.effort);
}

}  // namespace hexfit
