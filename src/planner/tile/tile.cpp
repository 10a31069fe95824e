#include "planner/tile/tile.h"

#include <fmt/format.h>

#include <map>

#include "base/stage_clock.h"
#include "base/text.h"
#include "ir/graph.h"
#include "planner/tile/task_grids.h"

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

tl::unexpected<NoPlan> does_not_fit(const Tensor& kernel, std::int64_t need, std::int64_t capacity) {
  return tl::unexpected(
      NoPlan{fmt::format("node \"{}\": its smallest tile needs {}, and the VTCM budget is {} ({} over)",
                         printable(layer_name(kernel)), format_bytes(need), format_bytes(capacity),
                         format_bytes(need - capacity)),
             fmt::format("pass --vtcm {}KiB or more, or try a narrower --precision", ceil_div(need, kKiB))});
}

tl::unexpected<NoPlan> past_limit(std::int64_t limit, std::string_view what) {
  return tl::unexpected(NoPlan{fmt::format("the plan would pass the limit of {} {}", limit, what),
                               "pass a larger --vtcm or smaller dimensions, or plan a part with --from and --to"});
}

bool too_many_tasks(const std::vector<Kernel>& kernels, const std::vector<Tiling>& tilings) {
  double tasks = 0;
  for (const Kernel& kernel : kernels) {
    const Tiling& tiling = tilings[index(kernel.id)];
    tasks += static_cast<double>(tiling.tasks.cells()) * static_cast<double>(tiling.chain.cells());
  }
  return tasks >= kMaxTasks;
}

/// Few tasks can have too many tiles, where a tensor is written by rows and read by columns.
bool too_many_tiles(const std::vector<Tiling>& tilings) {
  std::int64_t tiles = 0;
  for (const Tiling& tiling : tilings) {
    if (!tiling.tiles.cuts.empty()) tiles += tiling.tiles.cells();
    if (tiles > kMostTiles) return true;
  }
  return false;
}

/// Whether it cut the kernel further so that the footprints of a task like this one fit.
Planned<bool> fit_footprints(const TaskNeed& footprints, const Task& task, std::int64_t capacity, Tiling& tiling) {
  const Tensor& kernel = footprints.graph[task.kernel];
  const Slice slice = tiling.slice(task);
  const std::int64_t need = footprints.of(slice);
  if (need <= capacity) return false;
  const std::int64_t least = std::min(need, footprints.of(smallest_slice(*kernel.op, slice)));
  if (least > capacity) return does_not_fit(kernel, least, capacity);
  return cut_to_fit(footprints, slice, capacity, kMaxTasks, tiling);
}

/// Whether the kernel could be cut once more.
bool halve(const TaskNeed& tiles, const Task& task, Tiling& tiling) {
  return cut_to_fit(tiles, tiling.slice(task), 0, tiling.tasks.cells() * tiling.chain.cells() + 1, tiling);
}

}  // namespace

Planned<TaskGraph> tile(const Kernels& lowered, const Partition& partition, const Memory& memory,
                        const Policy& policy) {
  const StageClock clock(Stage::kTile);
  const auto& [graph, kernels] = lowered;
  const std::int64_t capacity = memory.capacity.count();
  const std::int64_t block = memory.block;
  std::vector<const Kernel*> kernel_of(graph.size());
  for (const Kernel& kernel : kernels) kernel_of[index(kernel.id)] = &kernel;
  std::vector<Tiling> tilings(graph.size());
  for (const Region& region : partition.regions) cut_region(graph, region, kernel_of, tilings);
  if (policy.largest_task < 1) {
    const auto limit = static_cast<std::int64_t>(policy.largest_task * static_cast<double>(capacity));
    for (const Kernel& kernel : kernels) {
      constexpr std::int64_t kModestTasks = 1024;
      Tiling& tiling = tilings[index(kernel.id)];
      cut_to_fit({graph, kernel, block}, tiling.slice({}), limit, kModestTasks, tiling);
    }
  }

  // The search's sizes are estimates. Where a task turns out too large, the kernel is cut until its footprints fit;
  // then its sources are cut at every edge of a footprint; then it is halved until the tiles it touches fit.
  constexpr int kMostHalvings = 8;
  constexpr std::int64_t kGainsInCapacity = 128;
  std::vector<bool> exact(graph.size(), policy.largest_task == 0);
  std::map<TensorId, int> halvings;
  // The estimate of a wide join leaves out the padding of its many parts. Cutting it now spares listing every task
  // twice.
  std::vector<TensorId> wide_joins;
  for (const Kernel& kernel : kernels) {
    if (!kernel.is_wide_join()) continue;
    wide_joins.push_back(kernel.id);
    const Planned<bool> cut = fit_footprints({graph, kernel, block}, {kernel.id}, capacity, tilings[index(kernel.id)]);
    if (!cut) return tl::unexpected(cut.error());
  }
  while (true) {
    if (too_many_tasks(kernels, tilings)) return past_limit(kMaxTasks, "tasks");
    cut_tensors(graph, kernels, capacity / kGainsInCapacity, block, exact, tilings);
    if (too_many_tiles(tilings)) return past_limit(kMostTiles, "tiles");
    TaskGraph tasks = list_tasks(graph, partition.regions, std::move(tilings), block);
    const std::map<TensorId, Oversized> oversized = oversized_tasks(tasks, capacity);
    tasks.wide_joins = wide_joins;
    if (oversized.empty()) return tasks;
    tilings = std::move(tasks.tilings);
    const std::vector<bool> was_exact = exact;
    for (const auto& [id, worst] : oversized) {
      const Kernel& kernel = *kernel_of[index(id)];
      bool sources_exact = true;
      for (const Access& access : kernel.accesses) {
        sources_exact &= was_exact[index(access.source)];
        exact[index(access.source)] = true;
      }
      Tiling& tiling = tilings[index(id)];
      const Planned<bool> cut = fit_footprints({graph, kernel, block}, worst.task, capacity, tiling);
      if (!cut) return tl::unexpected(cut.error());
      if (*cut || !sources_exact) continue;
      if (++halvings[id] > kMostHalvings || !halve({graph, kernel, block, &tilings}, worst.task, tiling)) {
        return does_not_fit(graph[id], worst.need, capacity);
      }
    }
  }
}

}  // namespace hexfit
