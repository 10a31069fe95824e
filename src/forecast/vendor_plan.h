// Our pipeline, held to what Qualcomm's compiler seems to do. docs/forecast.md explains each value.
#pragma once

#include "graph/model.h"
#include "pipeline/pipeline.h"

namespace hexfit {

/// The policy in the target's `forecast` values.
[[nodiscard]] Policy vendor_policy(const Target& target);

struct VendorPlan {
  Plan plan;
  bool under_policy = true;  ///< False if some operator had no tile under the policy, and `fallback` was used.
};

/// `model` has its precision chosen. Throws Unmet only where a plan under `fallback` would.
[[nodiscard]] VendorPlan vendor_plan(const Model& model, const Machine& machine, const Policy& fallback);

}  // namespace hexfit
