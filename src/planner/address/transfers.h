// Turns spans and their addresses into a plan's stays and transfers.
#pragma once

#include "planner/address/addresses.h"

namespace hexfit::placing {

/// Rows gathered by index all count as `weights` in its traffic.
[[nodiscard]] Placement write_placement(const Workload& workload, const Residency& residency,
                                        const Addressed& addressed);

}  // namespace hexfit::placing
