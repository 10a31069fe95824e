// Turns spans and their addresses into a plan's stays and transfers.
#pragma once

#include "planner/address/layout.h"
#include "planner/address/place.h"

namespace hexfit::placing {

/// A placement with its stays, its transfers and its spill buffer.
[[nodiscard]] Placement write_transfers(const Workload& workload, const std::vector<Span>& spans, const Layout& layout);

}  // namespace hexfit::placing
