#include "plan/check/form.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "plan/check/geometry.h"

namespace hexfit {
namespace {

constexpr std::int64_t kMostBytes = std::int64_t{1} << 44;
constexpr int kMostCores = 256;

bool in_range(std::int64_t value, std::int64_t count) { return value >= 0 && value < count; }

bool is_block(const Dims& block, const Dims& shape) {
  return block.size() == shape.size() &&
         std::all_of(block.begin(), block.end(), [](std::int64_t size) { return size >= 1 && size <= kMaxElements; });
}

void check_storage(const Tensor& tensor) {
  if (!tensor.layout.flat() && !is_block(tensor.layout.block, tensor.shape))
    reject_tensor(tensor, "its block is malformed");
  if (!tensor.quantization || tensor.quantization->side_bits == 0) return;
  if (!is_block(tensor.quantization->block, tensor.shape) || !in_range(tensor.quantization->side_bits, 1024)) {
    reject_tensor(tensor, "its quantisation blocks are malformed");
  }
}

void check_operator(const Graph& graph, std::size_t id) {
  const Tensor& tensor = graph.tensors[id];
  if (!tensor.op || tensor.op->input_count() != tensor.inputs.size() || tensor.op->shape() != tensor.shape) {
    reject_tensor(tensor, "its operator does not give its shape");
  }
  for (int i = 0; i < tensor.op->input_count(); ++i) {
    if (index(tensor.inputs[i]) >= id) reject_tensor(tensor, "it comes before one of its inputs");
    if (graph[tensor.inputs[i]].shape != tensor.op->input(i))
      reject_tensor(tensor, "its operator expects other inputs");
  }
  if (tensor.role == Role::kView && (!tensor.op->only_moves_data() || !tensor.op->reduction().empty())) {
    reject_tensor(tensor, "it is a view, but its operator does more than move data");
  }
}

void check_grid(const Tensor& tensor, const Grid& grid, const Dims& shape, std::string_view what) {
  bool covers = grid.cuts.size() == shape.size();
  for (int axis = 0; covers && axis < shape.size(); ++axis) {
    const auto& cuts = grid.cuts[axis];
    // A reduction over nothing still has one link.
    const bool rises =
        cuts.size() == 2 || std::adjacent_find(cuts.begin(), cuts.end(), std::greater_equal{}) == cuts.end();
    covers = cuts.size() >= 2 && cuts.front() == 0 && cuts.back() == shape[axis] && rises;
  }
  if (!covers)
    reject_tensor(tensor, fmt::format("the cuts of its {} do not rise from 0 to {}", what, to_string(shape)));
}

void check_tiling(const Tensor& tensor, const Tiling& tiling) {
  const int rank = tensor.shape.size();
  check_grid(tensor, tiling.tiles, tensor.shape, "tiles");
  if (tiling.stripe_axis < -1 || tiling.stripe_axis >= rank || tiling.core_axis < -1 || tiling.core_axis >= rank) {
    reject_tensor(tensor, "the cores share it along an axis that it does not have");
  }
  if (tensor.role != Role::kComputed) return;
  check_grid(tensor, tiling.tasks, tensor.shape, "tasks");
  check_grid(tensor, tiling.chain, tensor.op->reduction(), "chain");
  if (geometry::cell_count(tiling.chain) > kMostTiles) reject_tensor(tensor, "its chain has more links than the limit");
  for (int axis = 0; axis < rank; ++axis) {
    const auto& tiles = tiling.tiles.cuts[axis];
    const auto& tasks = tiling.tasks.cuts[axis];
    if (!std::includes(tiles.begin(), tiles.end(), tasks.begin(), tasks.end())) {
      reject_tensor(tensor, "one of its tiles would be written by two tasks");
    }
    if ((tasks.size() > 2 || axis == tiling.core_axis) && !tensor.op->splittable(axis)) {
      reject_tensor(tensor, fmt::format("its tasks are cut along axis {}, which its operator needs whole", axis));
    }
  }
}

void check_graph(const Plan& plan) {
  const Graph& graph = plan.graph;
  if (plan.tilings.size() != graph.size()) reject_plan("it does not have one tiling for each tensor");
  std::int64_t cells = 0;
  for (std::size_t id = 0; id < graph.size(); ++id) {
    const Tensor& tensor = graph.tensors[id];
    check_storage(tensor);
    if (!tensor.starts_in_ddr()) check_operator(graph, id);
    if (!geometry::has_tiles(plan, static_cast<TensorId>(id))) continue;
    check_tiling(tensor, plan.tilings[id]);
    cells += geometry::cell_count(plan.tilings[id].tiles);
    if (cells > kMostTiles) reject_plan(fmt::format("it has more tiles than the limit of {}", kMostTiles));
  }
  check_views(plan);
  for (const Output& output : graph.outputs) {
    if (index(output.tensor) >= graph.size()) reject_plan("an output is not one of its tensors");
    const Tensor& tensor = graph[output.tensor];
    if (tensor.shape.product() == 0) continue;
    if (tensor.role != Role::kComputed || !geometry::has_tiles(plan, output.tensor)) {
      reject_tensor(tensor, "it is an output, but no task computes it");
    }
  }
  for (const Cast& cast : plan.casts) {
    if (index(cast.tensor) >= graph.size()) reject_plan("a cast is not of one of its tensors");
  }
}

bool is_tiled(const Plan& plan, TensorId id) { return index(id) < plan.graph.size() && geometry::has_tiles(plan, id); }
bool is_kernel(const Plan& plan, TensorId id) { return is_tiled(plan, id) && plan.graph[id].role == Role::kComputed; }

bool exists(const Plan& plan, const Task& task) {
  if (!is_kernel(plan, task.kernel)) return false;
  const Tiling& tiling = plan.tilings[index(task.kernel)];
  return in_range(task.cell, geometry::cell_count(tiling.tasks)) &&
         in_range(task.link, geometry::cell_count(tiling.chain));
}

bool exists(const Plan& plan, const BufferRef& buffer) {
  if (!is_tiled(plan, buffer.tensor)) return false;
  const Tiling& tiling = plan.tilings[index(buffer.tensor)];
  switch (buffer.kind) {
    case BufferKind::kTile:
      return in_range(buffer.cell, geometry::cell_count(tiling.tiles));
    case BufferKind::kAccumulator:
      return is_kernel(plan, buffer.tensor) && in_range(buffer.cell, geometry::cell_count(tiling.tasks));
    case BufferKind::kScratch:
    case BufferKind::kRows:
      return in_range(buffer.cell, std::ssize(plan.steps)) && plan.steps[buffer.cell].kernel == buffer.tensor;
  }
  return false;
}

void check_records(const Plan& plan) {
  const std::int64_t steps = std::ssize(plan.steps);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    if (!exists(plan, plan.steps[i])) reject_plan(fmt::format("step {}: there is no such task", i));
  }
  for (std::size_t i = 0; i < plan.stays.size(); ++i) {
    const Stay& stay = plan.stays[i];
    if (!exists(plan, stay.buffer)) reject_plan(fmt::format("stay {}: there is no such buffer", i));
    if (stay.first < 0 || stay.last < stay.first || stay.last >= steps) {
      reject_plan(fmt::format("stay {}: steps {} to {} are not steps of the plan", i, stay.first, stay.last));
    }
  }
  for (std::size_t i = 0; i < plan.transfers.size(); ++i) {
    const Transfer& transfer = plan.transfers[i];
    if (transfer.kind > TransferKind::kMove || !in_range(transfer.stay, std::ssize(plan.stays))) {
      reject_plan(fmt::format("transfer {}: there is no such kind or stay", i));
    }
    if (transfer.issue < 0 || transfer.wait < transfer.issue || transfer.wait > steps) {
      reject_plan(
          fmt::format("transfer {}: steps {} to {} are not steps of the plan", i, transfer.issue, transfer.wait));
    }
  }
}

}  // namespace

void reject_plan(const std::string& reason) { throw Unmet("the plan is invalid: " + reason); }

void reject_tensor(const Tensor& tensor, std::string_view reason) {
  reject_plan(fmt::format("tensor {}: {}", quoted_name(tensor), reason));
}

std::string quoted_name(const Tensor& tensor) { return '"' + printable(tensor.name) + '"'; }

void check_form(const Plan& plan) {
  if (!in_range(plan.machine.vtcm.count(), kMostBytes) || !in_range(plan.spill_buffer_bytes, kMostBytes << 12) ||
      !in_range(plan.machine.cores - std::int64_t{1}, kMostCores) || plan.machine.target.chip.block.bytes < 1 ||
      plan.machine.target.chip.block.bytes > kMostBytes) {
    reject_plan("its VTCM, spill buffer, block or number of cores is out of range");
  }
  if (std::min({plan.bound_bytes, plan.address_bytes, plan.schedule_peak_bytes}) < 0)
    reject_plan("one of its sizes is negative");
  check_graph(plan);
  check_records(plan);
}

}  // namespace hexfit
