// A running estimate of traffic along a sequence of regions. It knows only how many bytes stay in VTCM at each cut,
// and takes those to be the ones needed soonest.
#pragma once

#include "planner/partition/region_demand.h"

namespace hexfit {

/// What one attempt counts on, and what it charges. In bytes, except `eviction`.
struct Prices {
  double assumed_room = 0;   ///< The attempt's estimate of the room in VTCM: more or less than the budget.
  double task = 0;           ///< The charge for one task.
  double eviction = 2;       ///< For each computed byte that leaves: out, and back in.
  double largest_task = 0;   ///< Larger tasks are discouraged,
  double largest_piece = 0;  ///< and so is taking more than this from DDR for one task.
};

/// The bytes of tensors that are alive at the two ends of a region.
struct LiveBytes {
  double before = 0;
  double read = 0;   ///< The part of `before` that the region reads,
  double dying = 0;  ///< and the part of that which nothing later reads.
  double after = 0;
};

/// The estimated traffic up to a cut, and the bytes still in VTCM there.
struct CostAtCut {
  double cost = 0;  ///< Includes bringing back, once, what is alive and not resident.
  double resident = 0;
  double slack = 0;  ///< The room, during the last task, for the next one's operands.
};

[[nodiscard]] inline bool fits(const RegionDemand& demand, const Prices& prices) {
  return demand.fixed + demand.pinned <= prices.assumed_room;
}

[[nodiscard]] CostAtCut cost_after_region(const CostAtCut& from, const RegionDemand& demand, const LiveBytes& live,
                                          const Prices& prices);

}  // namespace hexfit
