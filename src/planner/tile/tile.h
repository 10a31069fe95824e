// From regions to tasks, and the buffers that each touches.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/partition/kernels.h"
#include "planner/partition/region.h"
#include "planner/types/policy.h"
#include "planner/types/workload.h"

namespace hexfit {

inline constexpr std::int64_t kMaxTasks = 4'000'000;

struct TaskGraph {
  std::vector<Tiling> tilings;  ///< For each tensor.
  /// Kernel by kernel in the regions' order, and within a kernel by cell, then link. Scratch and rows refer to a task
  /// by its place here.
  std::vector<Task> tasks;
  Workload workload;
};

/// Every task fits in `capacity`. Throws Unmet if some kernel has no task that small.
[[nodiscard]] TaskGraph tile(const Graph& graph, const std::vector<Kernel>& kernels, const std::vector<Region>& regions,
                             std::int64_t capacity, std::int64_t block, const Policy& policy);

}  // namespace hexfit
