#include "plan/check/geometry.h"

#include <algorithm>

namespace hexfit::geometry {
namespace {

std::int64_t times(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kHuge || product < 0 ? kHuge : product;
}

std::int64_t whole_bytes(std::int64_t count, int bits_each) { return ceil_div(times(count, bits_each), 8); }

}  // namespace

bool has_tiles(const Plan& plan, TensorId tensor) {
  const Dims& shape = plan.graph[tensor].shape;
  if (plan.graph[tensor].role == Role::kView || shape.product() == 0) return false;
  return shape.empty() || !plan.tilings[index(tensor)].tiles.cuts.empty();
}

std::int64_t cell_count(const Grid& grid) {
  std::int64_t count = 1;
  for (const auto& cuts : grid.cuts) count = times(count, std::ssize(cuts) - 1);
  return count;
}

Box cell_box(const Grid& grid, std::int64_t cell) {
  Box box;
  for (const auto& cuts : grid.cuts) {
    box.lo.push_back(0);
    box.hi.push_back(cuts.back());
  }
  // Cells are counted in 32 bits, in which division is several times quicker.
  auto outer = static_cast<std::uint32_t>(cell);
  for (int axis = box.rank() - 1; axis >= 0; --axis) {
    const auto& cuts = grid.cuts[axis];
    const auto count = static_cast<std::uint32_t>(cuts.size() - 1);
    if (count == 1) continue;
    box.lo[axis] = cuts[outer % count];
    box.hi[axis] = cuts[outer % count + 1];
    outer /= count;
  }
  return box;
}

void cells_under(const Grid& grid, const Box& box, std::vector<std::int32_t>& cells) {
  cells.assign(1, 0);
  for (int axis = 0; axis < box.rank(); ++axis) {
    const auto& cuts = grid.cuts[axis];
    if (cuts.size() == 2) continue;
    const auto holding = [&](std::int64_t at) {
      return std::upper_bound(cuts.begin(), cuts.end(), at) - cuts.begin() - 1;
    };
    const std::int64_t first = holding(box.lo[axis]);
    const std::int64_t count = holding(box.hi[axis] - 1) - first + 1;
    const std::int64_t outer = std::ssize(cells);
    cells.resize(outer * count);
    // Backwards, so that each cell of the outer axes is read before its place is taken.
    for (std::int64_t i = outer - 1; i >= 0; --i) {
      const std::int64_t start = cells[i] * (std::ssize(cuts) - 1) + first;
      for (std::int64_t j = 0; j < count; ++j) cells[i * count + j] = start + j;
    }
  }
}

Box core_share(const Tensor& tensor, const Box& box, int axis, int cores, int core) {
  Box share = box;
  if (axis < 0) return share;
  const std::int64_t unit = tensor.layout.flat() ? 1 : tensor.layout.block[axis];
  std::int64_t left = ceil_div(box.extent(axis), unit);
  share.hi[axis] = box.lo[axis];
  for (int dealt = 0; dealt <= core; ++dealt) {
    const std::int64_t units = ceil_div(left, cores - dealt);
    left -= units;
    share.lo[axis] = share.hi[axis];
    share.hi[axis] = std::min(box.hi[axis], share.lo[axis] + units * unit);
  }
  return share;
}

Slice task_slice(const Plan& plan, const Task& task) {
  const Tiling& tiling = plan.tilings[index(task.kernel)];
  return {cell_box(tiling.tasks, task.cell), cell_box(tiling.chain, task.link)};
}

std::int64_t ddr_bytes(const Tensor& tensor, const Box& box) {
  const int side_bits = tensor.quantization ? tensor.quantization->side_bits : 0;
  std::int64_t elements = 1;
  std::int64_t scales = 1;
  for (int axis = 0; axis < box.rank(); ++axis) {
    elements = times(elements, box.extent(axis));
    if (side_bits == 0) continue;
    const std::int64_t block = tensor.quantization->block[axis];
    scales = times(scales, ceil_div(box.hi[axis], block) - ceil_div(box.lo[axis], block));
  }
  return whole_bytes(elements, bits(tensor.stored)) + whole_bytes(scales, side_bits);
}

std::int64_t vtcm_bytes(const Tensor& tensor, const Box& box) {
  if (tensor.layout.flat()) return ddr_bytes(tensor, box);
  std::int64_t elements = 1;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const std::int64_t block = tensor.layout.block[axis];
    elements = times(elements, block == 1 ? box.extent(axis) : ceil_div(box.extent(axis), block) * block);
  }
  return whole_bytes(elements, bits(tensor.stored));
}

std::int64_t accumulator_bytes(const Tensor& kernel, const Box& out) {
  const bool wide = kernel.type == DType::kFloat64 || (!is_float(kernel.type) && bits(kernel.type) >= 32);
  return times(kernel.op->state_elements(out), wide ? 8 : 4);
}

std::int64_t scratch_bytes(const Tensor& kernel, const Slice& slice) {
  return times(kernel.op->scratch_elements(slice), whole_bytes(1, bits(kernel.stored)));
}

std::int64_t gathered_bytes(const Graph& graph, const Tensor& kernel, const Slice& slice) {
  const std::optional<IndexedOperand> table = kernel.op->indexed();
  if (!table || !fetched_by_index(graph, kernel, table->input)) return 0;
  Box first_row = kernel.op->footprint(table->input, slice);
  if (first_row.empty()) return 0;
  first_row.lo[table->axis] = 0;
  first_row.hi[table->axis] = 1;
  return times(kernel.op->row_count(slice), ddr_bytes(graph[kernel.inputs[table->input]], first_row));
}

}  // namespace hexfit::geometry
