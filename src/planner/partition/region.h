// A region is a run of kernels that advance together, in the passes of one nest of loops. Here two padded 3x3
// convolutions, A and B, make 12 rows under one loop over the rows of B, with a step of 4:
//
//   input --> A --> B           | pass 0     pass 1     pass 2
//   ----------------------------+--------------------------------
//   A, fed to B, computes rows  | [0, 5)     [5, 9)     [9, 12)
//   B, the sink, reads A's rows | [0, 5)     [3, 9)     [7, 12)
//   B computes rows             | [0, 4)     [4, 8)     [8, 12)
//
// Each pass runs A and then B. B is A's leader: A is cut where B's footprints end. The halo, the two rows that
// neighbouring passes both read, stays in VTCM. So A's result is never whole, and no row is computed twice.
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
