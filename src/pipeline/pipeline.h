// From a simplified model to a checked plan.
#pragma once

#include <cstdint>

#include "graph/model.h"
#include "lower/precision.h"
#include "plan/plan.h"
#include "plan/policy.h"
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

}  // namespace hexfit
