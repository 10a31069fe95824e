// The loop nests worth trying for a kernel: alone, and as the sink of a fused region.
#pragma once

#include <vector>

#include "planner/partition/cost_at_cut.h"

namespace hexfit {

struct LoneNest {
  Member member;
  RegionDemand demand;
};

/// Never empty. Deeper nests are tried only while the shallower ones would move something twice.
[[nodiscard]] std::vector<LoneNest> lone_nests(DemandModel& model, const Kernel& kernel, const Prices& prices);

struct FusedNest {
  Member member;
  double tile_bytes = 0;  ///< The tile size that the other members aim for.
};

/// The nests of exactly `depth` loops, 1 or 2.
[[nodiscard]] std::vector<FusedNest> fused_nests(const Kernel& sink, double assumed_room, int depth);

}  // namespace hexfit
