// Offsets in the DDR buffer that holds what is spilled.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/types/workload.h"

namespace hexfit::placing {

/// Sets the offset of every spill and fill, and returns the size of the spill buffer. `buffer_of` gives the buffer of
/// each stay, and the transfers are by issue step.
std::int64_t assign_spill_offsets(const Workload& workload, const std::vector<std::int32_t>& buffer_of,
                                  std::vector<Transfer>& transfers);

}  // namespace hexfit::placing
