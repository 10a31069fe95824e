// Orders of the kernels. Regions are runs of one, so it decides which cuts the search can make.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "planner/partition/kernels.h"

namespace hexfit {

/// Indices of kernels, each after those it reads.
using Sequence = std::vector<int>;

/// Each kernel just before its first reader; a kernel that only writes an output runs as soon as it can.
[[nodiscard]] Sequence depth_first_sequence(const Graph& graph, const std::vector<Kernel>& kernels);

/// The order with the least peak of whole tensors that a beam of this width finds.
[[nodiscard]] Sequence least_peak_sequence(const Graph& graph, const std::vector<Kernel>& kernels,
                                           const Sequence& sequence, int beam);

/// Runs of a sequence, each from its first position to the one after its last.
using Stretches = std::set<std::pair<int, int>>;

struct CutTree {
  Sequence sequence;
  Stretches stretches;  ///< The whole, and both sides of every cut.
};

/// Cuts the graph where the fewest bytes cross, then each side in the same way, down to single kernels.
[[nodiscard]] CutTree recursive_minimum_cuts(const Graph& graph, const std::vector<Kernel>& kernels, Sequence sequence);

}  // namespace hexfit
