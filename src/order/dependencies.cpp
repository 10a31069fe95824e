#include "order/dependencies.h"

#include <algorithm>
#include <array>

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

void sort_by_pass(const TaskGraph& graph, const Member& sink, std::vector<std::int32_t>& tasks) {
  if (sink.depth == 0) return;
  const Tiling& tiling = graph.tilings[index(sink.kernel)];
  const int rank = static_cast<int>(tiling.tasks.cuts.size());
  std::vector<std::pair<std::array<std::int64_t, kMaxLoops>, std::int32_t>> keyed;
  for (const std::int32_t task : tasks) {
    const Box out = tiling.tasks.box(graph.tasks[task].cell);
    const Box reduce = tiling.chain.box(graph.tasks[task].link);
    auto& pass = keyed.emplace_back(std::array<std::int64_t, kMaxLoops>{}, task).first;
    for (int i = 0; i < sink.depth; ++i) {
      const Loop& loop = sink.loops[i];
      pass[i] = (loop.axis < rank ? out.lo[loop.axis] : reduce.lo[loop.axis - rank]) / loop.step;
    }
  }
  std::ranges::sort(keyed);
  for (std::size_t i = 0; i < tasks.size(); ++i) tasks[i] = keyed[i].second;
}

}  // namespace

Dependencies find_dependencies(const TaskGraph& tasks, const std::vector<Region>& regions) {
  const Workload& workload = tasks.workload;
  Dependencies result{.needs = find_needs(tasks), .bytes = std::vector<std::int64_t>(workload.tasks())};
  const std::vector<bool> needed = needed_tasks(workload, result.needs);
  std::int32_t task = 0;
  for (const Region& region : regions) {
    std::vector<std::vector<std::int32_t>> members;
    for (const Member& member : region.members) {
      members.emplace_back();
      for (; task < static_cast<std::int32_t>(workload.tasks()) && tasks.tasks[task].kernel == member.kernel; ++task) {
        if (needed[task]) members.back().push_back(task);
        for (const std::int32_t buffer : workload.creates[task]) result.bytes[task] += workload.buffers[buffer].size;
      }
    }
    sort_by_pass(tasks, region.members.back(), members.back());
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      result.drivers.insert(result.drivers.end(), member->begin(), member->end());
    }
  }
  return result;
}

}  // namespace hexfit
