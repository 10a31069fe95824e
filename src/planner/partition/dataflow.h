// A graph reduced to what its memory use depends on.
#pragma once

#include <cstdint>
#include <vector>

namespace hexfit {

/// Node `i` makes one value of `bytes[i]`, which is alive until its last reader has run. Nodes are in a topological
/// order. A node may list an input more than once.
struct Dataflow {
  std::vector<std::int64_t> bytes;
  std::vector<std::vector<int>> inputs;
};

}  // namespace hexfit
