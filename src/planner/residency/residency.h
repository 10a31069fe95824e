// Chooses which gaps are evicted.
#pragma once

#include <cstdint>
#include <string>

#include "planner/residency/solver.h"
#include "planner/residency/timeline.h"
#include "planner/types/policy.h"

namespace hexfit::placing {

/// A plan without spills wins over one that has some if it moves at most this share more.
inline constexpr double kPriceOfFitting = 0.01;

/// The stages, in the order in which they are tried.
enum class ResidencyStage : std::uint8_t { kNothingEvicted, kFurthestUse, kRounding, kWindows, kExact };

struct Residency {
  Evicted evicted;
  std::int64_t bound = 0;                                  ///< A proven floor on the avoidable traffic.
  ResidencyStage stage = ResidencyStage::kNothingEvicted;  ///< The last that had a say.
};

/// Without a solver.
[[nodiscard]] Residency quick_residency(const Workload& workload, const Timeline& timeline, std::int64_t capacity);

[[nodiscard]] Residency best_residency(const Workload& workload, const Timeline& timeline, std::int64_t capacity,
                                       Effort effort, Solver& solver);

/// Gives the solver the residency problem of the fullest step alone, so that a plan that needed none has one to show.
void solve_fullest_step(const Workload& workload, const Timeline& timeline, std::int64_t capacity, Solver& solver);

}  // namespace hexfit::placing
