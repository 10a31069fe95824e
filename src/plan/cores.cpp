#include "plan/cores.h"

#include <algorithm>
#include <vector>

#include "graph/footprints.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

/// Sums `bytes(tile)` over the tiles of a tensor that `box` touches.
std::int64_t sum_over_tiles(const Plan& plan, TensorId id, const Box& box, auto&& bytes) {
  const Grid& tiles = plan.tilings[index(id)].tiles;
  std::vector<std::int32_t> cells;
  tiles.touched(box, cells);
  std::int64_t total = 0;
  for (const std::int32_t cell : cells) total += bytes(tiles.box(cell));
  return total;
}

std::int64_t held_by_others(const Plan& plan, TensorId id, const Box& box, int core) {
  const Tensor& tensor = plan.graph[id];
  const int axis = plan.tilings[index(id)].stripe_axis;
  if (axis < 0) return 0;
  return sum_over_tiles(plan, id, box, [&](const Box& tile) {
    std::int64_t bytes = 0;
    for (int owner = 0; owner < plan.cores; ++owner) {
      if (owner == core) continue;
      const Box part = intersection(box, share(tensor, tile, axis, plan.cores, owner));
      if (!part.empty()) bytes += packed_size(tensor, part);
    }
    return bytes;
  });
}

}  // namespace

Box share(const Tensor& tensor, const Box& box, int axis, int cores, int core) {
  if (axis < 0) return box;
  const std::int64_t unit = tensor.layout.flat() ? 1 : tensor.layout.block[axis];
  const std::int64_t units = ceil_div(box.extent(axis), unit);
  const auto start = [&](std::int64_t of) {
    return std::min(box.hi[axis], box.lo[axis] + unit * (of * (units / cores) + std::min(of, units % cores)));
  };
  Box part = box;
  part.lo[axis] = start(core);
  part.hi[axis] = start(core + 1);
  return part;
}

Slice core_slice(const Plan& plan, const Task& task, int core) {
  Slice slice = plan.slice(task);
  const int axis = plan.tilings[index(task.kernel)].core_axis;
  if (axis < 0 && core > 0) return {Box::none(slice.out.rank()), slice.reduce};
  slice.out = share(plan.graph[task.kernel], slice.out, axis, plan.cores, core);
  return slice;
}

Exchange core_exchange(const Plan& plan, const Task& task, int core) {
  Exchange exchange;
  if (plan.cores == 1) return exchange;
  const Slice slice = core_slice(plan, task, core);
  if (slice.out.empty()) return exchange;
  const Tensor& kernel = plan.graph[task.kernel];
  std::vector<Read> reads;
  task_reads(plan.graph, kernel, slice, reads);
  for (const Read& read : reads) exchange.staged += held_by_others(plan, read.tensor, read.box, core);
  if (!kernel.op->ends_chain(slice)) return exchange;
  exchange.staged += held_by_others(plan, task.kernel, slice.out, core);
  if (plan.tilings[index(task.kernel)].stripe_axis < 0) {
    exchange.multicast = sum_over_tiles(plan, task.kernel, slice.out, [&](const Box& tile) {
      return packed_size(kernel, intersection(tile, slice.out));
    });
  }
  return exchange;
}

std::int64_t exchanged_bytes(const Plan& plan, const Task& task) {
  std::int64_t bytes = 0;
  for (int core = 0; core < plan.cores; ++core) {
    const Exchange exchange = core_exchange(plan, task, core);
    bytes += exchange.staged + exchange.multicast;
  }
  return bytes;
}

std::int64_t scratch_on_core(const Plan& plan, const Task& task) {
  std::int64_t most = 0;
  for (int core = 0; core < plan.cores; ++core) {
    const Slice slice = core_slice(plan, task, core);
    if (slice.out.empty()) continue;
    most = std::max(most, scratch_size(plan.graph[task.kernel], slice) + core_exchange(plan, task, core).staged);
  }
  return most;
}

std::int64_t size_on_core(const Plan& plan, const BufferRef& buffer) {
  if (plan.cores == 1) return buffer_size(plan, buffer);
  const Tensor& tensor = plan.graph[buffer.tensor];
  const Tiling& tiling = plan.tilings[index(buffer.tensor)];
  switch (buffer.kind) {
    case BufferKind::kAccumulator:
      return accumulator_size(tensor, core_slice(plan, {buffer.tensor, buffer.cell}, 0).out);
    case BufferKind::kScratch:
      return scratch_on_core(plan, plan.steps[buffer.cell]);
    case BufferKind::kRows:
      return rows_size(plan.graph, tensor, core_slice(plan, plan.steps[buffer.cell], 0));
    case BufferKind::kTile:
      break;
  }
  // The first share has the most elements, but a later one may have more side bits.
  const Box tile = tiling.tiles.box(buffer.cell);
  std::int64_t most = 0;
  for (int core = 0; core < (tiling.stripe_axis < 0 ? 1 : plan.cores); ++core) {
    most = std::max(most, padded_size(tensor, share(tensor, tile, tiling.stripe_axis, plan.cores, core)));
  }
  return most;
}

}  // namespace hexfit
