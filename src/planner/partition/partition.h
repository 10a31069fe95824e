// Cuts a sequence of kernels into regions and gives each its loops, for the least estimated traffic plus a charge
// for each task.
#pragma once

#include <vector>

#include "planner/partition/region.h"
#include "planner/partition/sequence.h"
#include "planner/types/memory.h"
#include "planner/types/policy.h"

namespace hexfit {

struct Partition {
  std::vector<Region> regions;
  const char* method = "";
};

/// One run of the search. Its estimates err both ways, so it is tried with more and less room.
struct Attempt {
  const Sequence* sequence = nullptr;
  double room = 1;         ///< The share of VTCM that it counts on.
  double eviction = 2;     ///< The traffic that it expects for each computed byte that leaves.
  double piece = 1.0 / 8;  ///< Of the room: the most that one task should take from DDR.
  int region_loops = 2;    ///< The most in a region of several kernels.
  /// If given, the only stretches of the sequence that may be regions, beside single kernels.
  const Stretches* only = nullptr;
};

[[nodiscard]] Partition partition(const Kernels& kernels, const Attempt& attempt, const Memory& memory,
                                  const Policy& policy);

}  // namespace hexfit
