// An answer as the JSON of `plan --json`. docs/json.md lists the fields.
#pragma once

#include <vector>

#include "app/answer/answer.h"
#include "base/json.h"

namespace hexfit {

[[nodiscard]] Json plan_json(const Answer& answer);

[[nodiscard]] Json target_json(const Machine& machine);
[[nodiscard]] Json traffic_json(const Traffic& traffic);
[[nodiscard]] Json latency_json(const Latency& latency);
/// What makes the model incomplete, then `warnings`.
[[nodiscard]] Json warnings_json(const Model& model, const std::vector<Warning>& warnings);

[[nodiscard]] inline const char* verdict(const Plan& plan) { return plan.fits() ? "fits" : "spills"; }
/// SMALL if the order holds everything in the budget at once, otherwise LARGE.
[[nodiscard]] inline const char* schedule_size(const Plan& plan) {
  return plan.schedule_peak_bytes <= plan.machine.vtcm.count() ? "SMALL" : "LARGE";
}

}  // namespace hexfit
