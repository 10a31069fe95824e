// Chooses which gaps are evicted.
#pragma once

#include <cstdint>
#include <string>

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
  std::int64_t bound = 0;                                  ///< No evictions on the same timeline cost less.
  ResidencyStage stage = ResidencyStage::kNothingEvicted;  ///< The last that had a say.
};

struct Residency {
  Timeline timeline;
  Evictions evictions;  ///< Of its gaps.
  Traffic traffic;      ///< Rows gathered by index all count as `weights`.
};

/// Furthest-next-use eviction: quick enough to compare candidates. The workload's tasks are in running order.
[[nodiscard]] Residency quick_residency(const Workload& workload, const Memory& memory);
/// Takes what `quick_residency` gave further, with the solver. At quick effort it changes nothing.
[[nodiscard]] Residency improve_residency(const Workload& workload, Residency residency, const Memory& memory,
                                          Effort effort, Solver& solver);

/// A floor on the avoidable traffic of every valid plan of these tasks in this order. Such a plan may use all of the
/// budget, and may fetch an operand only at the step that reads it, so `Evictions::bound` is no such floor.
[[nodiscard]] std::int64_t avoidable_floor(const Workload& workload, Bytes budget, Effort effort);

/// Gives the solver the residency problem of the fullest step alone, so that a plan that needed none has one to show.
void solve_fullest_step(const Workload& workload, const Timeline& timeline, Bytes capacity, Solver& solver);

}  // namespace hexfit::placing
