// The order in which tasks run. On tiles, running a task soon after what it reads is fused execution.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/order/dependencies.h"

namespace hexfit {

/// Tasks, by their place in the task graph.
using Order = std::vector<std::int32_t>;

/// Priority BFS. A task's rank is that of the first driver whose depth-first search reaches it. Of the ready tasks,
/// the best rank runs; ties go to the least graph distance from that driver, then to the deepest in its branch, then
/// to the heaviest branch.
[[nodiscard]] Order priority_bfs(const Dependencies& dependencies);

/// Each task only when a driver cannot go on without it.
[[nodiscard]] Order on_demand(const Dependencies& dependencies);

struct OrderedTasks {
  std::vector<Task> steps;
  Workload workload;  ///< With its tasks in running order.
  const char* method = "";
};

[[nodiscard]] OrderedTasks put_in_order(const TaskGraph& tasks, const Order& order);

}  // namespace hexfit
