// A plan as the report's scripts read it. web/plan.js is the other end.
#pragma once

#include "base/json.h"
#include "ir/model.h"
#include "plan/plan.h"
#include "timing/estimate.h"
#include "timing/input.h"

namespace hexfit {

/// Its layers, tensors, steps, stays, transfers and simulated activities. `estimate` was made from `input`.
[[nodiscard]] Json page_data(const Plan& plan, const TimingInput& input, const Estimate& estimate);

}  // namespace hexfit
