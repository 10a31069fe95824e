// The first screen of `plan`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "app/answer/attribution.h"
#include "app/report/forecast_report.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "app/report/terminal.h"
#include "app/report/time_report.h"
#include "base/text.h"
#include "plan/sizes.h"
#include "qualcomm/quantize/risks.h"

namespace hexfit {
namespace {

constexpr std::size_t kNamed = 3;  // Layers or casts on the screen.

std::string size_phrase(const Model& model) {
  if (model.context > 0)
    return fmt::format("{} of {} tokens a call", format_count(model.chunk), format_count(model.context));
  if (model.inputs.empty()) return "no inputs";
  const std::size_t others = model.inputs.size() - 1;
  return to_string(model.inputs[0].shape) + (others == 0 ? "" : " and " + count_of(others, "more input"));
}

/// Describes the types that most computed elements have.
std::string precision_phrase(const Answer& answer) {
  const Precision asked = answer.request.precision.precision;
  if (is_what_if(asked)) return fmt::format("sized as if {}", name(asked));
  std::map<std::pair<DType, DType>, std::int64_t> elements;
  for (const Tensor& tensor : answer.model.graph.tensors) {
    if (tensor.role != Role::kComputed) continue;
    // A cache that is only copied may be larger than all that is computed, and keeps the file's type.
    elements[{tensor.type, tensor.stored}] += tensor.op->only_moves_data() ? 0 : tensor.shape.product();
  }
  const auto most =
      std::max_element(elements.begin(), elements.end(), [](auto& a, auto& b) { return a.second < b.second; });
  if (most == elements.end()) return "nothing to compute";
  const auto [declared, stored] = most->first;
  if (declared == stored) return std::string(name(stored));
  if (!is_float(stored)) return fmt::format("quantised to {}", name(stored));
  return fmt::format("{} run as {}", name(declared), stored == DType::kFloat16 ? "fp16" : name(stored));
}

std::string time_sentence(const Answer& answer) {
  const Estimate& estimate = answer.device_estimate();
  const Latency& time = estimate.latency;
  if (answer.times_npu_parts_only()) {
    const CpuFallback& fallback = answer.deployment.fallback;
    return fmt::format(
        "The time covers the NPU's parts only: about {} ms ({} to {}) for {} and {} of {}. The CPU's own work comes on "
        "top.",
        format_figure(time.expected), format_figure(time.low), format_figure(time.high),
        count_of(fallback.npu_parts, "part"), count_of(fallback.crossings, "crossing"),
        format_bytes(fallback.crossing_bytes));
  }
  return fmt::format("{} about {} ms ({} to {}; NPU time only); the largest part is {}.",
                     answer.complete() ? "Takes" : "What could be sized takes", format_figure(time.expected),
                     format_figure(time.low), format_figure(time.high), bound_phrase(estimate.time));
}

std::string verdict_sentences(const Answer& answer) {
  const std::string memory = fmt::format("the {} of on-chip memory (VTCM)", format_bytes(answer.plan.machine.vtcm));
  const bool fits = answer.forecast ? answer.forecast->fits() : answer.plan.fits();
  const char* doubt = answer.outlook.borderline ? " (borderline)" : "";
  const char* subject = answer.complete() ? "It" : "What could be sized";
  std::string text = fits ? fmt::format("{} fits{}: intermediate results stay in {}.", subject, doubt, memory)
                          : fmt::format(
                                "{} spills{}: intermediate results overflow {} and detour through main "
                                "memory. That costs about {} ms; outputs are unaffected.",
                                subject, doubt, memory, format_figure(answer.device_estimate().spill_ms));
  if (const auto smallest = answer.outlook.smallest_fit_bytes) {
    text += fmt::format(" The smallest budget expected to fit is {}.", format_bytes(*smallest));
  }
  return text;
}

std::string deployment_sentence(const Answer& answer) {
  const Deployment& deployment = answer.deployment;
  if (!deployment.cause) {
    return answer.complete() ? "Expected to run, all on the NPU."
                             : "What could be sized is expected to run on the NPU.";
  }
  if (deployment.verdict == Deployable::kNo) {
    return fmt::format("Not expected to run on the NPU: {}. The figures are as if it did.", deployment.cause->message);
  }
  std::vector<std::string> types;
  for (const auto& entry : deployment.fallback.cpu_ops) {
    types.push_back(types.size() < kNamed ? entry.first : "others");
    if (types.size() > kNamed) break;
  }
  return fmt::format(
      "Expected to run only partly on the NPU, with {} on the CPU.{}", fmt::join(types, ", "),
      answer.forecast ? " hexfit's own plan is for all of it." : " The figures are as if all of it did.");
}

std::string broken_lines(const Answer& answer) {
  return std::ranges::any_of(answer.warnings, shows_broken_scales)
             ? paragraph("Expect wrong results: its scales show that quantising has broken it. See the warnings below.")
             : "";
}

std::string verdict_lines(const Answer& answer) {
  return (answer.complete() ? "" : paragraph("Incomplete: the figures leave out what is named below.")) +
         paragraph(deployment_sentence(answer)) + broken_lines(answer) + paragraph(time_sentence(answer)) +
         llm_lines(answer) + paragraph(verdict_sentences(answer)) +
         (answer.forecast ? "\n" + forecast_table(answer) : "");
}

std::string traffic_lines(const Plan& plan) {
  const Traffic& traffic = plan.traffic;
  Rows rows{{"Weights", format_bytes(traffic.weights), "always moved"},
            {"Inputs and outputs", format_bytes(traffic.inputs + traffic.outputs), "always moved"}};
  if (!plan.fits()) {
    rows.push_back({"Spilled and read back", format_bytes(traffic.spill + traffic.fill),
                    "through a buffer of " + format_bytes(plan.spill_buffer_bytes)});
  }
  if (traffic.reread > 0) {
    rows.push_back({"Read again", format_bytes(traffic.reread),
                    traffic.reread > traffic.weights ? "more than the weights: they or the inputs cannot stay on chip"
                                                     : "weights or inputs that cannot stay on chip"});
  }
  if (plan.machine.cores > 1) rows.push_back({"Between cores", format_bytes(traffic.inter_core)});
  return fmt::format("Each run of hexfit's plan moves {}\n", format_bytes(traffic.total())) + table(rows, "lr");
}

std::string spill_lines(const Plan& plan, bool of_forecast) {
  const std::int64_t avoidable = plan.traffic.avoidable() - plan.traffic.inter_core;
  Rows rows;
  for (const TensorTraffic& entry : avoidable_traffic(plan)) {
    if (rows.size() == kNamed) break;
    const Tensor& tensor = plan.graph[entry.tensor];
    const char* fate = entry.traffic.spill > 0 ? "kept until" : "read again for";
    rows.push_back(
        {format_share(entry.traffic.avoidable(), avoidable), layer_name(tensor),
         fmt::format("{}, {} {}", format_bytes(packed_size(tensor)), fate, layer_name(plan.graph[entry.last_reader]))});
  }
  if (of_forecast) return "Most of what Qualcomm's compiler is expected to spill\n" + table(rows, "r");
  return fmt::format("Most of the {} that more VTCM would save\n", format_bytes(avoidable)) + table(rows, "r");
}

std::string layer_lines(const Plan& plan) {
  Rows rows;
  for (const LayerTraffic& layer : traffic_by_layer(plan)) {
    if (rows.size() == kNamed) break;
    rows.push_back({format_share(layer.bytes, plan.traffic.total()), layer.layer,
                    format_bytes(layer.bytes) + (2 * layer.weight_bytes > layer.bytes ? ", mostly weights" : "")});
  }
  return rows.empty() ? "" : "The layers that move most\n" + table(rows, "r");
}

std::string attribution_lines(const Answer& answer) {
  if (answer.forecast && !answer.forecast->fits()) return spill_lines(answer.forecast->plan, true);
  const Plan& plan = answer.plan;
  return plan.fits() && plan.traffic.reread <= plan.traffic.weights ? layer_lines(plan) : spill_lines(plan, false);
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
  return paragraph(fmt::format("hexfit's plan has {} tasks in a {} schedule (peak {}). Placement: {}. {}.",
                               format_count(std::ssize(plan.steps)), schedule_size(plan),
                               format_bytes(plan.schedule_peak_bytes), plan.placed_by, quality_sentence(plan, effort)));
}

}  // namespace

std::string headline(const Answer& answer) {
  const Machine& machine = answer.plan.machine;
  return paragraph(
      fmt::format("{}, {}, {}, on {}{}", answer.model.name, size_phrase(answer.model), precision_phrase(answer),
                  machine.cores > 1 ? fmt::format("{} cores of ", machine.cores) : "", full_name(machine.target)));
}

std::string first_screen(const Answer& answer) {
  const Plan& plan = answer.plan;
  const std::string remarks = warning_lines("Incomplete", answer.model.missing) +
                              warning_lines("Warning", answer.warnings) + note_lines(answer.notes);
  if (!answer.complete() && plan.steps.empty()) {
    return headline(answer) + "\n" +
           paragraph("Incomplete: none of its work could be sized, so there is no time and no verdict.") + "\n" +
           remarks;
  }
  return headline(answer) + "\n" + verdict_lines(answer) + "\n" + traffic_lines(plan) + "\n" +
         attribution_lines(answer) + cast_lines(plan) + "\n" + search_lines(plan, answer.request.policy.effort) +
         remarks +
         "\nEstimated, not measured; the plan is hexfit's, not Qualcomm's.\n"
         "Next: hexfit advise | explain | sweep | compare --compile\n";
}

}  // namespace hexfit
