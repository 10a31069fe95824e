// Shares out, among several cores, the tasks and tiles of a schedule that was made as if for one.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"
#include "planner/types/workload.h"

namespace hexfit {

struct Spread {
  std::vector<Tiling> tilings;  ///< With their core and stripe axes.
  Workload workload;            ///< Each buffer at its size on one core, and scratch for what is staged.
  std::int64_t inter_core = 0;
  double compute_ms = 0;  ///< Of the slowest core, summed over the tasks.
};

/// A few ways to do it, from the least exchange to the least VTCM, in each of which every task fits in `capacity`.
/// There is at least one if every task fits on a single core. Of `draft` this reads the target, cores, graph, grids
/// and steps; `workload` is in the order of those steps.
[[nodiscard]] std::vector<Spread> spread_over_cores(Plan draft, const Workload& workload, std::int64_t capacity);

}  // namespace hexfit
