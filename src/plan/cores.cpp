#include "plan/cores.h"

#include <algorithm>
#include <vector>

#include "plan/sizes.h"

namespace hexfit {
namespace {

/// Sums `bytes(tile)` over the tiles that `part` touches.
std::int64_t sum_over_tiles(const Schedule& schedule, const Read& part, auto&& bytes) {
  const Grid& tiles = schedule.tilings[index(part.tensor)].tiles;
  std::vector<std::int32_t> cells;
  tiles.touched(part.box, cells);
  std::int64_t total = 0;
  for (const std::int32_t cell : cells) total += bytes(tiles.box(cell));
  return total;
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

Slice core_slice(const Schedule& schedule, const Task& task, int core) {
  Slice slice = schedule.slice(task);
  const int axis = schedule.tilings[index(task.kernel)].core_axis;
  if (axis < 0 && core > 0) return {Box::none(slice.out.rank()), slice.reduce};
  slice.out = share(schedule.graph[task.kernel], slice.out, axis, schedule.machine.cores, core);
  return slice;
}

std::int64_t staged_bytes(const Schedule& schedule, const Read& part, int stripe_axis, int core) {
  if (stripe_axis < 0) return 0;
  const Tensor& tensor = schedule.graph[part.tensor];
  return sum_over_tiles(schedule, part, [&](const Box& tile) {
    std::int64_t bytes = 0;
    for (int owner = 0; owner < schedule.machine.cores; ++owner) {
      if (owner == core) continue;
      const Box held = intersection(part.box, share(tensor, tile, stripe_axis, schedule.machine.cores, owner));
      if (!held.empty()) bytes += packed_size(tensor, held);
    }
    return bytes;
  });
}

std::int64_t multicast_bytes(const Schedule& schedule, const Read& part, int stripe_axis) {
  if (stripe_axis >= 0) return 0;
  return sum_over_tiles(schedule, part, [&](const Box& tile) {
    return packed_size(schedule.graph[part.tensor], intersection(tile, part.box));
  });
}

Exchange task_exchange(const Schedule& schedule, const Task& task) {
  const Tensor& kernel = schedule.graph[task.kernel];
  const auto stripe_axis = [&](TensorId id) { return schedule.tilings[index(id)].stripe_axis; };
  if (schedule.machine.cores == 1) return {.scratch = scratch_size(kernel, schedule.slice(task))};
  Exchange exchange;
  std::vector<Read> parts;
  for (int core = 0; core < schedule.machine.cores; ++core) {
    const Slice slice = core_slice(schedule, task, core);
    if (slice.out.empty()) break;
    parts.clear();
    task_reads(schedule.graph, kernel, slice, parts);
    if (kernel.op->ends_chain(slice)) {
      parts.push_back({task.kernel, slice.out});
      exchange.bytes += multicast_bytes(schedule, parts.back(), stripe_axis(task.kernel));
    }
    std::int64_t staged = 0;
    for (const Read& part : parts) staged += staged_bytes(schedule, part, stripe_axis(part.tensor), core);
    exchange.bytes += staged;
    exchange.scratch = std::max(exchange.scratch, scratch_size(kernel, slice) + staged);
  }
  return exchange;
}

std::int64_t exchanged_bytes(const Schedule& schedule, const Task& task) {
  return schedule.machine.cores == 1 ? 0 : task_exchange(schedule, task).bytes;
}

std::int64_t largest_share(const Tensor& tensor, const Box& tile, int stripe_axis, int cores) {
  // The first share has the most elements, but a later one may have more side bits.
  const bool first_is_largest = stripe_axis < 0 || !tensor.quantization || tensor.quantization->side_bits == 0;
  std::int64_t most = 0;
  for (int core = 0; core < (first_is_largest ? 1 : cores); ++core) {
    most = std::max(most, padded_size(tensor, share(tensor, tile, stripe_axis, cores, core)));
  }
  return most;
}

std::int64_t size_on_core(const Schedule& schedule, const BufferRef& buffer) {
  const Tensor& tensor = schedule.graph[buffer.tensor];
  const Tiling& tiling = schedule.tilings[index(buffer.tensor)];
  switch (buffer.kind) {
    case BufferKind::kTile:
      return largest_share(tensor, tiling.tiles.box(buffer.cell), tiling.stripe_axis, schedule.machine.cores);
    case BufferKind::kAccumulator:
      return accumulator_size(tensor, core_slice(schedule, {buffer.tensor, buffer.cell}, 0).out);
    case BufferKind::kScratch:
      return task_exchange(schedule, schedule.steps[buffer.cell]).scratch;
    case BufferKind::kRows:
      break;
  }
  std::int64_t most = 0;
  for (int core = 0; core < schedule.machine.cores; ++core) {
    const Slice slice = core_slice(schedule, schedule.steps[buffer.cell], core);
    if (!slice.out.empty()) most = std::max(most, rows_size(schedule.graph, tensor, slice));
  }
  return most;
}

}  // namespace hexfit
