#include "planner/order/dependencies.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace hexfit {
namespace {

Lists find_needs(const TaskGraph& graph) {
  const Workload& workload = graph.workload;
  std::vector<std::int32_t> writer(workload.buffers.size(), -1);
  std::vector<std::int32_t> first_of_kernel(workload.tasks());
  Lists needs;
  std::vector<std::int32_t> list;
  for (std::int32_t task = 0; task < static_cast<std::int32_t>(workload.tasks()); ++task) {
    const bool continues = task > 0 && graph.tasks[task].kernel == graph.tasks[task - 1].kernel;
    first_of_kernel[task] = continues ? first_of_kernel[task - 1] : task;
    list.clear();
    for (const std::int32_t buffer : workload.reads[task]) {
      const std::int32_t source = workload.buffers[buffer].origin == Origin::kAccumulator ? task - 1 : writer[buffer];
      if (source >= 0 && (list.empty() || list.back() != source)) list.push_back(source);
    }
    std::ranges::sort(list, {}, [&](std::int32_t other) { return std::pair(-first_of_kernel[other], other); });
    list.erase(std::unique(list.begin(), list.end()), list.end());
    needs.add(list);
    for (const std::int32_t buffer : workload.creates[task]) writer[buffer] = task;
  }
  return needs;
}

std::vector<bool> needed_tasks(const Workload& workload, const Lists& needs) {
  std::vector<bool> needed(workload.tasks());
  for (std::size_t task = workload.tasks(); task-- > 0;) {
    const auto is_output = [&](std::int32_t buffer) { return workload.buffers[buffer].origin == Origin::kOutput; };
    if (!needed[task] && !std::ranges::any_of(workload.creates[task], is_output)) continue;
    needed[task] = true;
    for (const std::int32_t other : needs[task]) needed[other] = true;
  }
  return needed;
}

/// How far through each loop a task's pass ends, as a share, so that members with different steps keep pace.
using Progress = std::array<double, kMaxLoops>;

Progress progress_of(const Tiling& tiling, const Member& member, const Task& task) {
  const Box out = tiling.tasks.box(task.cell);
  const Box reduce = tiling.chain.box(task.link);
  Progress progress{};
  for (int i = 0; i < member.depth; ++i) {
    const auto& [axis, step, leader] = member.loops[i];
    const bool reduces = axis >= out.rank();
    const std::int64_t start = reduces ? reduce.lo[axis - out.rank()] : out.lo[axis];
    const std::int64_t extent = (reduces ? tiling.chain.cuts[axis - out.rank()] : tiling.tasks.cuts[axis]).back();
    progress[i] = static_cast<double>(round_up(start + 1, step)) / static_cast<double>(extent);
  }
  return progress;
}

}  // namespace

Dependencies find_dependencies(const TaskGraph& tasks, const std::vector<Region>& regions) {
  const Workload& workload = tasks.workload;
  Dependencies result{.needs = find_needs(tasks), .bytes = std::vector<std::int64_t>(workload.tasks())};
  const std::vector<bool> needed = needed_tasks(workload, result.needs);
  std::int32_t task = 0;
  for (const Region& region : regions) {
    std::vector<std::pair<Progress, std::int32_t>> driving;
    std::vector<std::int32_t> fed;
    for (const Member& member : region.members) {
      const Tiling& tiling = tasks.tilings[index(member.kernel)];
      for (; task < static_cast<std::int32_t>(workload.tasks()) && tasks.tasks[task].kernel == member.kernel; ++task) {
        if (!needed[task]) continue;
        for (const std::int32_t buffer : workload.creates[task]) result.bytes[task] += workload.buffers[buffer].size;
        if (member.fed) {
          fed.push_back(task);
        } else {
          driving.emplace_back(progress_of(tiling, member, tasks.tasks[task]), task);
        }
      }
    }
    std::ranges::sort(driving);
    for (const auto& [progress, driver] : driving) result.drivers.push_back(driver);
    result.drivers.insert(result.drivers.end(), fed.begin(), fed.end());
  }
  return result;
}

void hoist_wide_joins(const TaskGraph& tasks, Dependencies& dependencies) {
  if (tasks.wide_joins.empty()) return;
  const Workload& workload = tasks.workload;
  // A hoisted task takes the place of the last that it waits for, and a stable sort puts it right after that one.
  std::vector<std::size_t> place(workload.tasks());
  for (std::size_t i = 0; i < dependencies.drivers.size(); ++i) place[dependencies.drivers[i]] = i;
  for (std::size_t task = 0; task < workload.tasks(); ++task) {
    if (!std::ranges::binary_search(tasks.wide_joins, tasks.tasks[task].kernel)) continue;
    std::size_t ready = 0;
    std::int64_t operands = 0;
    for (const std::int32_t other : dependencies.needs[task]) {
      ready = std::max(ready, place[other]);
      operands += dependencies.bytes[other];
    }
    if (operands >= dependencies.bytes[task] && operands > 0) place[task] = std::min(place[task], ready);
  }
  std::ranges::stable_sort(dependencies.drivers, {}, [&](std::int32_t task) { return place[task]; });
}

}  // namespace hexfit
