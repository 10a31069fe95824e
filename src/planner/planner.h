// From a simplified model to a checked plan.
#pragma once

#include <cstdint>

#include "ir/model.h"
#include "passes/precision.h"
#include "plan/plan.h"
#include "planner/types/policy.h"
#include "target/target.h"

namespace hexfit {

struct Machine {
  Target target;
  std::int64_t vtcm_bytes = 0;  ///< The budget on each core.
  int cores = 1;
};

/// `model` has been through `simplify` and `choose_precision`. Throws Unmet if some operator has no tile that fits.
[[nodiscard]] Plan make_plan(const Model& model, const Machine& machine, const PrecisionOptions& precision,
                             const Policy& policy);

/// The start of a plan: its machine and its lowered graph.
[[nodiscard]] Plan draft_plan(const Graph& graph, const Machine& machine, const Policy& policy);

/// Whether the draft would spill if it were finished without a solver. Much quicker than finishing it.
[[nodiscard]] bool spills(const Plan& draft, const Policy& policy);

}  // namespace hexfit
