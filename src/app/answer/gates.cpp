// Conditions that a build can ask of an answer.
#include <fmt/format.h>

#include "app/answer/answer.h"
#include "base/text.h"

namespace hexfit {
namespace {

Unmet spills(const Plan& plan) {
  const std::int64_t over = std::max<std::int64_t>(0, plan.schedule_peak_bytes - plan.machine.vtcm.count());
  return Unmet(
      fmt::format("--require-fit: it spills {}; its order needs {} of VTCM at once, {} is available, so it is {} over",
                  format_bytes(plan.traffic.spill), format_bytes(plan.schedule_peak_bytes),
                  format_bytes(plan.machine.vtcm), format_bytes(over)),
      "try a larger --vtcm, a narrower --precision or smaller inputs");
}

Unmet expected_to_spill(const Answer& answer) {
  const Forecast& forecast = *answer.forecast;
  const std::int64_t budget = forecast.plan.machine.vtcm.count();
  const double share = forecast.plan.machine.target.forecast.usable_share;
  const auto at_once = static_cast<std::int64_t>(static_cast<double>(forecast.plan.schedule_peak_bytes) / share);
  const std::int64_t needed = std::max(answer.outlook.smallest_fit_bytes.value_or(at_once), budget);
  return Unmet(fmt::format("--require-fit: Qualcomm's compiler is expected to spill {}; it needs about {} of VTCM, {} "
                           "is available, so it is {} over",
                           format_bytes(forecast.traffic.spill), format_bytes(needed), format_bytes(budget),
                           format_bytes(needed - budget)),
               fmt::format("try a larger --vtcm, a narrower --precision or smaller inputs{}",
                           answer.plan.fits() ? "; --judge plan judges hexfit's own plan, which fits" : ""));
}

}  // namespace

std::optional<Unmet> failed_gate(const Answer& answer, const Gates& gates) {
  if (!gates.fit && !gates.npu && !gates.latency_ms) return std::nullopt;
  if (!answer.complete()) {
    const Warning& first = answer.model.missing.front();
    return Unmet("an incomplete answer passes no gate: " + first.message, first.fix);
  }
  if (const std::optional<Warning>& cause = answer.deployment.cause; gates.npu && cause) {
    return Unmet(fmt::format("--require-npu: {}{}", cause->message,
                             cause->node.empty() ? "" : " (at " + printable(cause->node) + ")"),
                 cause->fix);
  }
  const Forecast* forecast = answer.judged_forecast();
  if (gates.fit && forecast != nullptr && !forecast->fits()) return expected_to_spill(answer);
  if (gates.fit && forecast == nullptr && !answer.plan.fits()) return spills(answer.plan);
  const double expected = answer.judged_estimate().latency.expected;
  if (gates.latency_ms && expected > *gates.latency_ms) {
    return Unmet(fmt::format("--max-latency: it is expected to take {:.4g} ms, over the limit of {} ms", expected,
                             *gates.latency_ms),
                 "try a narrower --precision, smaller inputs or a faster --target");
  }
  return std::nullopt;
}

}  // namespace hexfit
