// From regions to tasks, and the buffers that each touches.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/partition/partition.h"
#include "planner/types/planned.h"
#include "planner/types/workload.h"

namespace hexfit {

inline constexpr std::int64_t kMaxTasks = 4'000'000;

struct TaskGraph {
  std::vector<Tiling> tilings;  ///< For each tensor.
  /// Kernel by kernel in the regions' order, and within a kernel by cell, then link. Scratch and rows refer to a task
  /// by its place here.
  std::vector<Task> tasks;
  Workload workload;
  std::vector<TensorId> wide_joins;  ///< Ascending.
};

/// Every task fits in `memory`. Fails if some kernel has no task that small.
[[nodiscard]] Planned<TaskGraph> tile(const Kernels& kernels, const Partition& partition, const Memory& memory,
                                      const Policy& policy);

/// Lists the tasks of a tiled graph, with their buffers.
[[nodiscard]] TaskGraph list_tasks(const Graph& graph, const std::vector<Region>& regions, std::vector<Tiling> tilings,
                                   std::int64_t block);

}  // namespace hexfit
