// A graph reduced to what its memory use depends on, with its least peak and its minimum cuts.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hexfit {

/// Node `i` makes one value of `bytes[i]`, which is alive until its last reader has run. Nodes are in a topological
/// order. A node may list an input more than once.
struct Dataflow {
  std::vector<std::int64_t> bytes;
  std::vector<std::vector<int>> inputs;
};

/// A topological order. A node runs with its own value and every live one in memory; the peak is the most of that.
///
/// The graph is split at the nodes that every path crosses, and each stretch keeps its given order unless another has a
/// lower peak. The search keeps `beam` sets of nodes of each size, and is exact when there are no more than that.
[[nodiscard]] std::vector<int> least_peak_order(const Dataflow& flow, int beam);

struct Cut {
  std::vector<bool> before;  ///< For each node. A node's inputs are before the cut if it is.
  std::int64_t bytes = 0;    ///< Of the values made before the cut and read after it, each counted once.
};

/// The least cut with `early` before it and `late` after it; among equals, the one with the fewest nodes before it.
/// No node of `early` may be, or depend on, a node of `late`.
[[nodiscard]] Cut minimum_cut(const Dataflow& flow, std::span<const int> early, std::span<const int> late);

}  // namespace hexfit
