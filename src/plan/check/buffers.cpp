#include "plan/check/buffers.h"

#include <fmt/format.h>

#include "plan/check/form.h"
#include "plan/check/geometry.h"

namespace hexfit {
namespace {

using geometry::kHuge;

std::int64_t plus(std::int64_t a, std::int64_t b) { return std::min(a + b, kHuge); }

bool inside(const Box& box, const Dims& shape) {
  if (box.rank() != shape.size()) return false;
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (box.lo[axis] < 0 || box.hi[axis] > shape[axis]) return false;
  }
  return true;
}

}  // namespace

BufferTable::BufferTable(const Plan& plan)
    : plan_(&plan), effort_left_((std::int64_t{1} << 26) + 4096 * std::ssize(plan.stays)) {
  for (std::size_t id = 0; id < plan.graph.size(); ++id) {
    const Tensor& tensor = plan.graph.tensors[id];
    const bool tiled = geometry::has_tiles(plan, static_cast<TensorId>(id));
    tile_base_.push_back(step_base_);
    if (tiled) step_base_ += geometry::cell_count(plan.tilings[id].tiles);
    accumulator_base_.push_back(step_base_);
    if (tiled && tensor.role == Role::kComputed) step_base_ += geometry::cell_count(plan.tilings[id].tasks);

    std::int64_t fan_out = 1;
    if (!tensor.starts_in_ddr()) {
      for (const TensorId input : tensor.inputs) {
        fan_out = plus(fan_out, plan.graph[input].role == Role::kView ? fan_out_[index(input)] : 1);
      }
    }
    fan_out_.push_back(fan_out);
  }
  scratch_.reserve(plan.steps.size());
  for (const Task& task : plan.steps) size_scratch(task);
}

std::size_t BufferTable::number(const BufferRef& buffer) const {
  if (buffer.kind == BufferKind::kTile) return tile_base_[index(buffer.tensor)] + buffer.cell;
  if (buffer.kind == BufferKind::kAccumulator) return accumulator_base_[index(buffer.tensor)] + buffer.cell;
  return step_base_ + 2 * static_cast<std::size_t>(buffer.cell) + (buffer.kind == BufferKind::kRows ? 1 : 0);
}

BufferSize BufferTable::size(const BufferRef& buffer) const {
  const Plan& plan = *plan_;
  const Tensor& tensor = plan.graph[buffer.tensor];
  const Tiling& tiling = plan.tilings[index(buffer.tensor)];
  if (buffer.kind == BufferKind::kScratch) return {scratch_[buffer.cell], 0};
  BufferSize size;
  if (buffer.kind == BufferKind::kTile) {
    const Box box = geometry::cell_box(tiling.tiles, buffer.cell);
    size.whole = geometry::vtcm_bytes(tensor, box);
    if (tiling.stripe_axis < 0) return {size.whole, size.whole};
    for (int core = 0; core < plan.machine.cores; ++core) {
      const Box share = geometry::core_share(tensor, box, tiling.stripe_axis, plan.machine.cores, core);
      size.held = std::max(size.held, geometry::vtcm_bytes(tensor, share));
    }
    return size;
  }
  const bool rows = buffer.kind == BufferKind::kRows;
  const Slice slice = geometry::task_slice(plan, rows ? plan.steps[buffer.cell] : Task{buffer.tensor, buffer.cell});
  geometry::for_each_core(plan, buffer.tensor, slice, [&](int /*core*/, const Slice& part) {
    const std::int64_t bytes =
        rows ? geometry::gathered_bytes(plan.graph, tensor, part) : geometry::accumulator_bytes(tensor, part.out);
    size = {std::max(size.held, bytes), plus(size.whole, bytes)};
  });
  return size;
}

std::string BufferTable::describe(const BufferRef& buffer) const {
  constexpr std::array kKinds{"tile", "accumulator", "the scratch of step", "the rows of step"};
  return fmt::format("{} {} of {}", kKinds[static_cast<int>(buffer.kind)], buffer.cell,
                     quoted_name(plan_->graph[buffer.tensor]));
}

const std::vector<BufferRef>& BufferTable::tiles_read(TensorId kernel, const Slice& slice) {
  find_reads(kernel, slice);
  tiles_.clear();
  for (const Read& read : reads_) {
    find_cells(read.tensor, read.box);
    for (const std::int32_t cell : cells_) tiles_.push_back({read.tensor, BufferKind::kTile, cell});
  }
  return tiles_;
}

const std::vector<BufferRef>& BufferTable::tiles_under(TensorId tensor, const Box& box) {
  find_cells(tensor, box);
  tiles_.clear();
  for (const std::int32_t cell : cells_) tiles_.push_back({tensor, BufferKind::kTile, cell});
  return tiles_;
}

void BufferTable::find_reads(TensorId kernel, const Slice& slice) {
  constexpr std::int64_t kWidestFanOut = 1 << 20;
  const std::int64_t fan_out = fan_out_[index(kernel)];
  spend(fan_out > kWidestFanOut ? kHuge : fan_out);
  reads_.clear();
  task_reads(plan_->graph, plan_->graph[kernel], slice, reads_);
}

void BufferTable::find_cells(TensorId tensor, const Box& box) {
  if (!geometry::has_tiles(*plan_, tensor) || !inside(box, plan_->graph[tensor].shape)) {
    reject_plan(fmt::format("a task reads a part of {} that no tile holds", quoted_name(plan_->graph[tensor])));
  }
  geometry::cells_under(plan_->tilings[index(tensor)].tiles, box, cells_);
  spend(std::ssize(cells_));
}

std::int64_t BufferTable::remote_bytes(TensorId tensor, const Box& box, int core) {
  const Tiling& tiling = plan_->tilings[index(tensor)];
  if (tiling.stripe_axis < 0) return 0;
  const Tensor& stored = plan_->graph[tensor];
  find_cells(tensor, box);
  spend(std::ssize(cells_) * plan_->machine.cores);
  std::int64_t bytes = 0;
  for (const std::int32_t cell : cells_) {
    const Box tile = geometry::cell_box(tiling.tiles, cell);
    for (int owner = 0; owner < plan_->machine.cores; ++owner) {
      if (owner == core) continue;
      const Box piece =
          intersection(box, geometry::core_share(stored, tile, tiling.stripe_axis, plan_->machine.cores, owner));
      if (!piece.empty()) bytes = plus(bytes, geometry::ddr_bytes(stored, piece));
    }
  }
  return bytes;
}

std::int64_t BufferTable::multicast_bytes(TensorId tensor, const Box& box) {
  const Tiling& tiling = plan_->tilings[index(tensor)];
  if (tiling.stripe_axis >= 0) return 0;
  find_cells(tensor, box);
  std::int64_t bytes = 0;
  for (const std::int32_t cell : cells_) {
    const Box piece = intersection(box, geometry::cell_box(tiling.tiles, cell));
    bytes = plus(bytes, geometry::ddr_bytes(plan_->graph[tensor], piece));
  }
  return bytes;
}

void BufferTable::size_scratch(const Task& task) {
  const Tensor& kernel = plan_->graph[task.kernel];
  std::int64_t most = 0;
  geometry::for_each_core(*plan_, task.kernel, geometry::task_slice(*plan_, task), [&](int core, const Slice& part) {
    std::int64_t staged = 0;
    if (plan_->machine.cores > 1) {
      find_reads(task.kernel, part);
      for (const Read& read : reads_) staged = plus(staged, remote_bytes(read.tensor, read.box, core));
      if (kernel.op->ends_chain(part)) {
        staged = plus(staged, remote_bytes(task.kernel, part.out, core));
        inter_core_ = plus(inter_core_, multicast_bytes(task.kernel, part.out));
      }
      inter_core_ = plus(inter_core_, staged);
    }
    most = std::max(most, geometry::scratch_bytes(kernel, part) + staged);
  });
  scratch_.push_back(most);
}

/// A small file can describe an enormous number of reads. No plan of ours comes near this allowance.
void BufferTable::spend(std::int64_t effort) {
  effort_left_ -= effort;
  if (effort_left_ < 0) reject_plan("its tasks read more tiles than the limit for a plan of its size");
}

}  // namespace hexfit
