// The search for a schedule when several cores, each with its own VTCM, work on every task together.
#pragma once

#include "planner/search.h"

namespace hexfit {

/// As `best_schedule`, for the target, cores and lowered graph of `draft`. The workload has the sizes of one core,
/// which `memory` describes, and the traffic includes `inter_core`.
[[nodiscard]] Candidate best_shared_schedule(const Plan& draft, const Memory& memory, const Policy& policy);

}  // namespace hexfit
