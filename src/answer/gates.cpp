#include "answer/gates.h"

#include <fmt/format.h>

#include "base/text.h"

namespace hexfit {
namespace {

Unmet spills(const Plan& plan) {
  const std::int64_t over = std::max<std::int64_t>(0, plan.schedule_peak_bytes - plan.vtcm_bytes);
  return Unmet(
      fmt::format("--require-fit: it spills {}; its order needs {} of VTCM at once, {} is available, so it is {} over",
                  format_bytes(plan.traffic.spill), format_bytes(plan.schedule_peak_bytes),
                  format_bytes(plan.vtcm_bytes), format_bytes(over)),
      "try a larger --vtcm, a narrower --precision or smaller inputs");
}

}  // namespace

std::optional<Unmet> failed_gate(const Answer& answer, const Gates& gates) {
  if (!gates.fit && !gates.latency_ms) return std::nullopt;
  if (!answer.complete()) {
    const Warning& first = answer.model.missing.front();
    return Unmet("an incomplete answer passes no gate: " + first.message, first.fix);
  }
  if (gates.fit && !answer.plan.fits()) return spills(answer.plan);
  const double expected = answer.estimate.latency.expected;
  if (gates.latency_ms && expected > *gates.latency_ms) {
    return Unmet(fmt::format("--max-latency: it is expected to take {:.4g} ms, over the limit of {} ms", expected,
                             *gates.latency_ms),
                 "try a narrower --precision, smaller inputs or a faster --target");
  }
  return std::nullopt;
}

}  // namespace hexfit
