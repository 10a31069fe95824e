// The order of a graph's nodes that holds the fewest bytes at once.
#pragma once

#include <vector>

#include "planner/partition/dataflow.h"

namespace hexfit {

/// A topological order. A node runs with its own value and every live one in memory; the peak is the most of that.
///
/// The graph is split at the nodes that every path crosses, and each stretch keeps its given order unless another has a
/// lower peak. The search keeps `beam` sets of nodes of each size, and is exact when there are no more than that.
[[nodiscard]] std::vector<int> least_peak_order(const Dataflow& flow, int beam);

}  // namespace hexfit
