#include "tile/tile.h"

#include <fmt/format.h>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "tile/buffers.h"
#include "tile/task_grids.h"
#include "tile/tile_grids.h"

namespace hexfit {
namespace {

struct Oversized {
  Task task;
  std::int64_t need = 0;
};

/// For each kernel with a task that does not fit, its largest.
std::map<TensorId, Oversized> oversized_tasks(const TaskGraph& tasks, std::int64_t capacity) {
  std::map<TensorId, Oversized> worst;
  const Workload& workload = tasks.workload;
  for (std::size_t task = 0; task < workload.tasks(); ++task) {
    std::int64_t need = 0;
    for (const std::int32_t buffer : workload.reads[task]) need += workload.buffers[buffer].size;
    for (const std::int32_t buffer : workload.creates[task]) need += workload.buffers[buffer].size;
    if (need <= capacity) continue;
    Oversized& entry = worst[tasks.tasks[task].kernel];
    if (need > entry.need) entry = {tasks.tasks[task], need};
  }
  return worst;
}

Unmet does_not_fit(const Tensor& kernel, std::int64_t need, std::int64_t capacity) {
  constexpr std::int64_t kKiB = 1024;
  return Unmet(fmt::format("node \"{}\": its smallest tile needs {}, and the VTCM budget is {} ({} over)",
                           printable(kernel.layer.empty() ? kernel.name : kernel.layer), format_bytes(need),
                           format_bytes(capacity), format_bytes(need - capacity)),
               fmt::format("pass --vtcm {}KiB or more, or try a narrower --precision", ceil_div(need, kKiB)));
}

void limit_tasks(const std::vector<Kernel>& kernels, const std::vector<Tiling>& tilings) {
  double tasks = 0;
  for (const Kernel& kernel : kernels) {
    const Tiling& tiling = tilings[index(kernel.id)];
    tasks += static_cast<double>(tiling.tasks.cells()) * static_cast<double>(tiling.chain.cells());
  }
  if (tasks >= kMaxTasks) {
    throw Unmet(fmt::format("the plan would pass the limit of {} tasks", kMaxTasks),
                "pass a larger --vtcm or smaller dimensions, or plan a part with --from and --to");
  }
}

Slice slice_of(const Tiling& tiling, const Task& task) {
  return {tiling.tasks.box(task.cell), tiling.chain.box(task.link)};
}

/// Honours the policy's largest task, as far as a modest number of tasks allows.
void cut_to_policy(const Graph& graph, const Kernel& kernel, std::int64_t limit, std::int64_t block, Tiling& tiling) {
  constexpr std::int64_t kMostTasks = 1024;
  cut_to_fit(graph, kernel, slice_of(tiling, {}), limit, block, kMostTasks, tiling);
}

}  // namespace

TaskGraph tile(const Graph& graph, const std::vector<Kernel>& kernels, const std::vector<Region>& regions,
               std::int64_t capacity, std::int64_t block, const Policy& policy) {
  std::vector<const Kernel*> kernel_of(graph.size());
  for (const Kernel& kernel : kernels) kernel_of[index(kernel.id)] = &kernel;
  std::vector<Tiling> tilings(graph.size());
  for (const Region& region : regions) cut_region(graph, region, kernel_of, tilings);
  if (policy.largest_task < 1) {
    const auto limit = static_cast<std::int64_t>(policy.largest_task * static_cast<double>(capacity));
    for (const Kernel& kernel : kernels) cut_to_policy(graph, kernel, limit, block, tilings[index(kernel.id)]);
  }

  // The search's sizes are estimates. Where a task turns out too large, its sources are first cut at every edge of a
  // footprint, and then the kernel itself is cut further.
  constexpr std::int64_t kGainsInCapacity = 128;
  std::vector<bool> exact(graph.size(), policy.largest_task == 0);
  while (true) {
    limit_tasks(kernels, tilings);
    cut_tensors(graph, kernels, capacity / kGainsInCapacity, block, exact, tilings);
    TaskGraph tasks = list_tasks(graph, regions, std::move(tilings), block);
    const std::map<TensorId, Oversized> oversized = oversized_tasks(tasks, capacity);
    if (oversized.empty()) return tasks;
    tilings = std::move(tasks.tilings);
    const std::vector<bool> was_exact = exact;
    for (const auto& [id, worst] : oversized) {
      const Kernel& kernel = *kernel_of[index(id)];
      const Slice slice = slice_of(tilings[index(id)], worst.task);
      const std::int64_t smallest = least_need(graph, graph[id], smallest_slice(*graph[id].op, slice), block);
      const std::int64_t need = least_need(graph, graph[id], slice, block);
      if (smallest > capacity && need > capacity) throw does_not_fit(graph[id], std::min(smallest, need), capacity);
      bool sharpened = false;
      for (const Access& access : kernel.accesses) {
        sharpened |= !was_exact[index(access.source)];
        exact[index(access.source)] = true;
      }
      if (sharpened && need <= capacity) continue;
      const double share = sharpened ? 1 : static_cast<double>(need) / static_cast<double>(worst.need);
      const auto limit = std::min(need - 1, static_cast<std::int64_t>(share * static_cast<double>(capacity)));
      if (!cut_to_fit(graph, kernel, slice, std::max(limit, std::min(smallest, need - 1)), block, kMaxTasks,
                      tilings[index(id)])) {
        throw does_not_fit(graph[id], worst.need, capacity);
      }
    }
  }
}

}  // namespace hexfit
