// Shares out, among several cores, the tasks and tiles of a schedule that was made as if for one.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"
#include "planner/types/workload.h"

namespace hexfit {

struct CoreAssignment {
  std::vector<Tiling> tilings;  ///< With their core and stripe axes.
  Workload workload;            ///< Each buffer at its size on one core, and scratch for what is staged.
  std::int64_t inter_core = 0;
  double compute_ms = 0;  ///< Of the slowest core, summed over the tasks.
};

/// A few ways to do it, from the least exchange to the least VTCM, in each of which every task fits in `capacity`.
/// There is at least one if every task fits on a single core. `workload` is in the order of the steps.
[[nodiscard]] std::vector<CoreAssignment> assign_cores(Schedule schedule, const Workload& workload, Bytes capacity);

}  // namespace hexfit
