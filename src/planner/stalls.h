// Tiles are chosen for few bytes and few tasks, which can leave them too large for a read to hide behind the task
// before it. So a plan that stalls is made again with finer tiles, and the simulated time decides.
#pragma once

#include <functional>

#include "plan/plan.h"
#include "planner/types/planned.h"
#include "planner/types/policy.h"

namespace hexfit {

/// The finer plan is kept only if it is quicker, and moves and spills no more.
[[nodiscard]] Planned<Plan> plan_without_stalls(const Policy& policy,
                                                const std::function<Planned<Plan>(const Policy&)>& plan_with);

}  // namespace hexfit
