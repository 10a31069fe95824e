#include "planner/order/order.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>

#include "base/interrupt.h"
#include "base/post_order.h"

namespace hexfit {
namespace {

struct Walk {
  Order order;
  std::vector<std::int32_t> rank;  ///< -1 for a task that is never reached.
};

Walk walk_depth_first(const Dependencies& dependencies) {
  Walk walk{.rank = std::vector<std::int32_t>(dependencies.needs.size(), -1)};
  const auto needs = [&](std::int32_t task) { return dependencies.needs[task]; };
  for_each_post_order(walk.rank.size(), dependencies.drivers, needs, [&](std::int32_t task, std::size_t driver) {
    if (task == dependencies.drivers[driver]) throw_if_interrupted();
    walk.rank[task] = static_cast<std::int32_t>(driver);
    walk.order.push_back(task);
  });
  return walk;
}

struct Priority {
  std::int32_t distance = 0;  ///< The longest path to its driver.
  std::int32_t depth = 0;     ///< The longest path to it, among tasks of its rank.
  std::int64_t weight = 0;    ///< The most bytes on a path from the next task to its driver.
};

std::vector<Priority> priorities(const Dependencies& dependencies, const Walk& walk) {
  std::vector<Priority> result(walk.rank.size());
  for (const std::int32_t task : walk.order) {
    for (const std::int32_t other : dependencies.needs[task]) {
      if (walk.rank[other] == walk.rank[task])
        result[task].depth = std::max(result[task].depth, result[other].depth + 1);
    }
  }
  for (auto task = walk.order.rbegin(); task != walk.order.rend(); ++task) {
    for (const std::int32_t other : dependencies.needs[*task]) {
      if (walk.rank[other] != walk.rank[*task]) continue;
      result[other].distance = std::max(result[other].distance, result[*task].distance + 1);
      result[other].weight = std::max(result[other].weight, result[*task].weight + dependencies.bytes[*task]);
    }
  }
  return result;
}

}  // namespace

Order on_demand(const Dependencies& dependencies) { return walk_depth_first(dependencies).order; }

Order priority_bfs(const Dependencies& dependencies) {
  const Walk walk = walk_depth_first(dependencies);
  const std::vector<Priority> priority = priorities(dependencies, walk);
  std::vector<std::vector<std::int32_t>> waiters(walk.rank.size());
  std::vector<std::int32_t> waiting(walk.rank.size());
  using Entry = std::tuple<std::int32_t, std::int32_t, std::int64_t, std::int32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  const auto release = [&](std::int32_t task) {
    ready.emplace(priority[task].distance, -priority[task].depth, -priority[task].weight, task);
  };
  // Nothing of a better rank waits for a worse one, so the ranks can be taken one at a time.
  Order order;
  for (std::size_t i = 0; i < walk.order.size(); ++i) {
    throw_if_interrupted();
    const std::int32_t task = walk.order[i];
    for (const std::int32_t other : dependencies.needs[task]) {
      if (walk.rank[other] != walk.rank[task]) continue;
      waiters[other].push_back(task);
      ++waiting[task];
    }
    if (waiting[task] == 0) release(task);
    if (i + 1 < walk.order.size() && walk.rank[walk.order[i + 1]] == walk.rank[task]) continue;
    while (!ready.empty()) {
      order.push_back(std::get<3>(ready.top()));
      ready.pop();
      for (const std::int32_t waiter : waiters[order.back()]) {
        if (--waiting[waiter] == 0) release(waiter);
      }
    }
  }
  return order;
}

OrderedTasks put_in_order(const TaskGraph& tasks, const Order& order) {
  OrderedTasks ordered{.workload = {.buffers = tasks.workload.buffers}};
  for (const std::int32_t task : order) {
    throw_if_interrupted();
    for (const std::int32_t buffer : tasks.workload.creates[task]) {
      BufferRef& ref = ordered.workload.buffers[buffer].ref;
      if (ref.kind == BufferKind::kScratch || ref.kind == BufferKind::kRows) {
        ref.cell = static_cast<std::int32_t>(ordered.steps.size());
      }
    }
    ordered.steps.push_back(tasks.tasks[task]);
    ordered.workload.reads.add(tasks.workload.reads[task]);
    ordered.workload.creates.add(tasks.workload.creates[task]);
  }
  return ordered;
}

}  // namespace hexfit
