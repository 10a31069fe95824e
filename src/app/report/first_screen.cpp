// The first screen of `plan`: will it run, how fast, where does the time go, and what next.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "app/answer/notes.h"
#include "app/report/forecast_report.h"
#include "app/report/screens.h"
#include "app/report/terminal.h"
#include "app/report/terms.h"
#include "app/report/time_report.h"
#include "base/text.h"
#include "qualcomm/quantize/risks.h"

namespace hexfit {
namespace {

constexpr std::size_t kNamed = 3;  // Layers or operator types on the screen.

std::string size_phrase(const Model& model) {
  if (model.context > 0) {
    return fmt::format("{} new token{} in a context of {}", format_count(model.chunk), model.chunk == 1 ? "" : "s",
                       format_count(model.context));
  }
  if (model.inputs.empty()) return "no inputs";
  const std::size_t others = model.inputs.size() - 1;
  return to_string(model.inputs[0].shape) + (others == 0 ? "" : " and " + count_of(others, "more input"));
}

/// Describes the types that most computed elements have.
std::string precision_phrase(const Answer& answer) {
  const Precision asked = answer.request.precision.precision;
  if (is_what_if(asked)) return fmt::format("as if quantised to {}", name(asked));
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

std::string cpu_operators(const CpuFallback& fallback) {
  std::vector<std::string> types;
  for (const auto& entry : fallback.cpu_ops) {
    types.push_back(types.size() < kNamed ? entry.first : "others");
    if (types.size() > kNamed) break;
  }
  return fmt::format("{}", fmt::join(types, ", "));
}

std::string run_lines(const Answer& answer) {
  const Deployment& deployment = answer.deployment;
  const Latency& latency = answer.device_estimate().latency;
  const std::string time = fmt::format("about {} ms ({} to {}; NPU time only)", format_figure(latency.expected),
                                       format_figure(latency.low), format_figure(latency.high));
  if (!deployment.cause) {
    return paragraph(answer.complete() ? fmt::format("Expected to run, all on the NPU, in {}.", time)
                                       : fmt::format("The rest is expected to run on the NPU, in {}.", time));
  }
  if (deployment.verdict == Deployable::kNo) {
    return paragraph(fmt::format("Not expected to run on the NPU: {}.", deployment.cause->message)) +
           paragraph(fmt::format("If it did run, it would take {}.", time));
  }
  const CpuFallback& fallback = deployment.fallback;
  return paragraph(
             fmt::format("Expected to run only partly on the NPU, with {} on the CPU.", cpu_operators(fallback))) +
         paragraph(answer.times_npu_parts_only()
                       ? fmt::format("The NPU's parts take {}, with {}. The CPU's own work comes on top.", time,
                                     count_of(fallback.crossings, "crossing"))
                       : fmt::format("If all of it ran on the NPU, it would take {}.", time));
}

std::string memory_lines(const Answer& answer) {
  const std::string memory = fmt::format("the {} of on-chip memory (VTCM)", format_bytes(answer.plan.machine.vtcm));
  const std::int64_t spilled = answer.forecast ? answer.forecast->traffic.spill : answer.plan.traffic.spill;
  const char* subject = answer.complete() ? "It" : "The rest";
  if (spilled == 0) {
    return paragraph(fmt::format("{} fits{}: intermediate results stay in {}.", subject,
                                 answer.outlook.borderline ? ", but only just" : "", memory));
  }
  const auto smallest = answer.outlook.smallest_fit_bytes;
  return paragraph(fmt::format(
      "{} spills{}: {} of intermediate results overflow {} and detour through main memory. That costs about {} ms.{}",
      subject, answer.outlook.borderline ? ", but nearly fits" : "", format_bytes(spilled), memory,
      format_figure(answer.device_estimate().spill_ms),
      smallest ? fmt::format(" It is expected to fit in {}.", format_bytes(*smallest)) : ""));
}

std::string verdict_lines(const Answer& answer) {
  const auto line_if = [](bool holds, std::string_view text) { return holds ? paragraph(text) : ""; };
  return line_if(!answer.complete(), "Incomplete: the figures leave out a part of the model, which is named below.") +
         line_if(!answer.forecast, "The figures are for hexfit's own plan, which no device runs.") + run_lines(answer) +
         line_if(answer.forecast && !answer.forecast->under_policy && answer.deployment.verdict != Deployable::kNo,
                 "Qualcomm's compiler may refuse it all the same: an operator needs more on-chip memory than that "
                 "compiler is expected to give it.") +
         line_if(std::ranges::any_of(answer.warnings, shows_broken_scales),
                 "Expect wrong results: its scales show that quantising has broken it. See the warnings below.") +
         llm_lines(answer) + memory_lines(answer);
}

std::string slowest_lines(const Estimate& estimate) {
  const auto share = [&](const TimeShares& time) { return format_percent(time.total() / estimate.latency.expected); };
  Rows rows;
  for (const LayerTime& layer : slowest_layers(estimate, kNamed))
    rows.push_back({share(layer.time), layer.layer, fmt::format("{}, {}", layer.op, bound_phrase(layer.time))});
  if (rows.empty() || estimate.latency.expected <= 0) return {};
  // In a deep model no one layer takes much, and the sums by type say more.
  std::vector<std::string> types;
  for (const OperatorTime& sum : time_by_operator(estimate)) {
    if (types.size() < kNamed) types.push_back(fmt::format("{} {}", sum.op, share(sum.time)));
  }
  return "\nSlowest layers\n" + table(rows, "r") +
         (estimate.layers.size() > kNamed ? paragraph(fmt::format("By type of operator: {}.", fmt::join(types, ", ")))
                                          : "");
}

std::string remark_lines(const Answer& answer, bool all_notes) {
  const std::string text = warning_lines("Incomplete", answer.model.missing) +
                           warning_lines("Warning", answer.warnings) +
                           note_lines(all_notes ? answer.notes : assumptions_of(answer));
  return text.empty() ? "" : "\n" + text;
}

std::string closing_lines(const std::string& caveat, const std::optional<NextStep>& next) {
  if (!next) return caveat.empty() ? "" : paragraph(caveat);
  const std::string together = paragraph(fmt::format("{}{}{}:", caveat, caveat.empty() ? "" : " ", next->purpose));
  const bool is_one_line = std::ranges::count(together, '\n') == 1;
  return (is_one_line ? together : paragraph(caveat) + paragraph(next->purpose + ":")) + "  " +
         printable(next->command) + "\n";
}

}  // namespace

std::string headline(const Answer& answer) {
  const Machine& machine = answer.plan.machine;
  return paragraph(
      fmt::format("{}, {}, {}, on {}{}", answer.model.name, size_phrase(answer.model), precision_phrase(answer),
                  machine.cores > 1 ? fmt::format("{} cores of ", machine.cores) : "", full_name(machine.target)));
}

std::string first_screen(const Answer& answer, const ScreenOptions& options) {
  if (!answer.complete() && answer.plan.steps.empty()) {
    const std::string body =
        headline(answer) + "\n" +
        paragraph("Incomplete: hexfit could work out no part of it, so there is no time and no verdict.") +
        remark_lines(answer, options.verbose);
    return body + term_lines(body, answer.model) + "\n" + closing_lines("", options.next);
  }
  // Relaxed precision is a choice of our own planner's.
  const bool shows_own_plan = options.verbose || answer.judged_forecast() == nullptr || !answer.plan.casts.empty();
  const std::string body = headline(answer) + "\n" + verdict_lines(answer) + slowest_lines(answer.device_estimate()) +
                           (shows_own_plan ? "\n" + own_plan_lines(answer) : "") + remark_lines(answer, shows_own_plan);
  const std::optional<std::string> setting = vtcm_mb_advice(answer);
  return body + term_lines(body, answer.model) + "\n" + (setting ? paragraph(*setting) : "") +
         closing_lines(is_less_sure(answer) && !shows_own_plan
                           ? "Estimated, not measured, and less sure than usual (--verbose says why)."
                           : "Estimated, not measured.",
                       options.next);
}

}  // namespace hexfit
