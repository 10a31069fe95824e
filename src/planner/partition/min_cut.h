// Where to cut a graph so that the fewest bytes are alive across the cut.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "planner/partition/dataflow.h"

namespace hexfit {

struct Cut {
  std::vector<bool> before;  ///< For each node. A node's inputs are before the cut if it is.
  std::int64_t bytes = 0;    ///< Of the values made before the cut and read after it, each counted once.
};

/// The least cut with `early` before it and `late` after it; among equals, the one with the fewest nodes before it.
/// No node of `early` may be, or depend on, a node of `late`.
[[nodiscard]] Cut minimum_cut(const Dataflow& flow, std::span<const int> early, std::span<const int> late);

}  // namespace hexfit
