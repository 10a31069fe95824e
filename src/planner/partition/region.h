// A region is a run of kernels that advance together, in the passes of one nest of loops.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace hexfit {

inline constexpr int kMaxLoops = 4;

/// How one kernel takes part in one loop.
struct Loop {
  int axis = -1;          ///< Of its domain; -1 if the loop does not cut it.
  std::int64_t step = 0;  ///< The longest piece; 0 for pieces as long as its leader needs.
  TensorId leader{};      ///< The reader that runs furthest ahead: cuts fall where its footprints end.
};

struct Member {
  TensorId kernel{};
  int depth = 0;
  std::array<Loop, kMaxLoops> loops{};  ///< The first `depth`, outermost first.
  /// Each pass is done in this many pieces, so that a large accumulator can turn into output piece by piece.
  int pieces = 1;
  bool fed = false;  ///< A later member reads it, and so sets its pace. Otherwise it is cut evenly.
};

/// In running order. The last member is the sink: the loops are its own. The others feed a later member or, under a
/// single loop, keep pace with the sink over a tensor that the region reads anyway.
struct Region {
  std::vector<Member> members;
};

}  // namespace hexfit
