// Chooses what leaves VTCM between uses. In 8 blocks, with # for a use and - for a gap, which is evicted whole:
//
//     step             0   1   2   3   4   5
//     a, 4 blocks      #   -   -   -   #   #
//     w, 2 blocks      #   #   -   -   #
//     b, 4 blocks              #   #
//     held             6   6  10  10   6   4
//     excess                   2   2
//
// Steps 2 and 3 must each shed 2 blocks. Evicting the gap of the weight w costs one reread, 2 blocks of traffic.
// Evicting that of the computed a costs a spill and a fill, 8 blocks. So w goes. timeline.h finds the gaps, and
// cover.h states the choice as a covering problem.
#pragma once

#include <cstdint>

#include "planner/residency/solver.h"
#include "planner/residency/timeline.h"
#include "planner/types/memory.h"
#include "planner/types/policy.h"

namespace hexfit::placing {

/// A plan without spills wins over one that has some if it moves at most this share more.
inline constexpr double kPriceOfFitting = 0.01;

/// The stages, in the order in which they are tried.
enum class ResidencyStage : std::uint8_t { kNothingEvicted, kFurthestUse, kRounding, kWindows, kExact };

struct Evictions {
  Evicted evicted;
  ResidencyStage stage = ResidencyStage::kNothingEvicted;  ///< The last that contributed to the choice.
};

struct Residency {
  Timeline timeline;
  Evictions evictions;  ///< Of its gaps.
  Traffic traffic;      ///< Rows gathered by index all count as `weights`.
  /// No valid plan of these tasks in this order has less avoidable traffic, whenever it fetches its operands.
  std::int64_t floor = 0;
  bool on_demand = false;  ///< The timeline brings no operand before the step that reads it.
};

/// Furthest-next-use eviction: quick enough to compare candidates. The workload's tasks are in running order.
[[nodiscard]] Residency quick_residency(const Workload& workload, const Memory& memory);
/// Improves the result of `quick_residency` with the solver, and proves the floor. At quick effort it only
/// finds a loose floor, and without a search none.
[[nodiscard]] Residency improve_residency(const Workload& workload, Residency residency, const Memory& memory,
                                          const Policy& policy, Solver& solver);

}  // namespace hexfit::placing
