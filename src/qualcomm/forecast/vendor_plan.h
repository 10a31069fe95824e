// Our pipeline, held to what Qualcomm's compiler seems to do. docs/forecast.md explains each value.
#pragma once

#include "ir/model.h"
#include "passes/simplify.h"
#include "planner/planner.h"

namespace hexfit {

/// Without the rewrites that the vendor's totals show it does not make: it stores attention scores whole, repeats
/// shared heads, and runs experts as they were exported.
[[nodiscard]] SimplifyOptions vendor_passes(SimplifyOptions options);

/// The policy in the target's `forecast` values.
[[nodiscard]] Policy vendor_policy(const ForecastRules& rules, int threads);

struct VendorPlan {
  Plan plan;
  bool under_policy = true;  ///< False if some operator had no tile under the policy, and `fallback` was used.
};

/// `model` has its precision chosen. Fails only where a plan under `fallback` would.
[[nodiscard]] Planned<VendorPlan> vendor_plan(const Model& model, const Machine& machine, const Policy& fallback);

}  // namespace hexfit
