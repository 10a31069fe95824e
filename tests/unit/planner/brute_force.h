// Optima by enumeration, worked out from the rules alone.
#pragma once

#include <cstdint>

#include "planner/types/workload.h"

namespace hexfit::testing {

/// Tries every set of buffers in VTCM at every step. For up to about 20 buffers.
std::int64_t least_avoidable_traffic(const Workload& workload, std::int64_t capacity, bool early = true);

}  // namespace hexfit::testing
