#include "plan/sizes.h"

#include "ir/footprints.h"
#include "plan/cores.h"

namespace hexfit {

std::int64_t packed_size(const Tensor& tensor, const Box& box) {
  const std::int64_t elements = packed_bytes(tensor.stored, box.elements());
  if (!tensor.quantization || tensor.quantization->side_bits == 0) return elements;
  const Dims& block = tensor.quantization->block;
  std::int64_t blocks = 1;
  for (int axis = 0; axis < box.rank(); ++axis) {
    blocks *= ceil_div(box.hi[axis], block[axis]) - ceil_div(box.lo[axis], block[axis]);
  }
  return elements + ceil_div(blocks * tensor.quantization->side_bits, 8);
}

std::int64_t padded_size(const Tensor& tensor, const Box& box) {
  if (tensor.layout.flat()) return packed_size(tensor, box);
  std::int64_t elements = 1;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const std::int64_t block = tensor.layout.block[axis];
    elements *= block == 1 ? box.extent(axis) : round_up(box.extent(axis), block);
  }
  return packed_bytes(tensor.stored, elements);
}

std::int64_t accumulator_size(const Tensor& kernel, const Box& out) {
  const bool wide = bits(kernel.type) >= (is_float(kernel.type) ? 64 : 32);
  return kernel.op->state_elements(out) * (wide ? 8 : 4);
}

std::int64_t scratch_size(const Tensor& kernel, const Slice& slice) {
  return kernel.op->scratch_elements(slice) * ceil_div(bits(kernel.stored), 8);
}

std::int64_t rows_size(const Graph& graph, const Tensor& kernel, const Slice& slice) {
  const std::optional<IndexedOperand> indexed = kernel.op->indexed();
  if (!indexed || !fetched_by_index(graph, kernel, indexed->input)) return 0;
  Box row = kernel.op->footprint(indexed->input, slice);
  if (row.empty()) return 0;
  row.lo[indexed->axis] = 0;
  row.hi[indexed->axis] = 1;
  return kernel.op->row_count(slice) * packed_size(graph[kernel.inputs[indexed->input]], row);
}

std::int64_t buffer_size(const Schedule& schedule, const BufferRef& buffer) {
  const Tensor& tensor = schedule.graph[buffer.tensor];
  const Tiling& tiling = schedule.tilings[index(buffer.tensor)];
  const auto over_cores = [&](const Task& task, auto&& size) {
    std::int64_t total = 0;
    for (int core = 0; core < schedule.machine.cores; ++core) {
      const Slice slice = core_slice(schedule, task, core);
      if (!slice.out.empty()) total += size(slice);
    }
    return total;
  };
  switch (buffer.kind) {
    case BufferKind::kTile:
      return padded_size(tensor, tiling.tiles.box(buffer.cell));
    case BufferKind::kAccumulator:
      return over_cores({buffer.tensor, buffer.cell},
                        [&](const Slice& slice) { return accumulator_size(tensor, slice.out); });
    case BufferKind::kScratch:
      return schedule.machine.cores * size_on_core(schedule, buffer);
    case BufferKind::kRows:
      return over_cores(schedule.steps[buffer.cell],
                        [&](const Slice& slice) { return rows_size(schedule.graph, tensor, slice); });
  }
  return 0;
}

std::int64_t transfer_size(const Plan& plan, const Transfer& transfer) {
  const BufferRef& buffer = plan.stays[transfer.stay].buffer;
  if (transfer.kind != TransferKind::kLoad && transfer.kind != TransferKind::kStore) return buffer_size(plan, buffer);
  return packed_size(plan.graph[buffer.tensor], plan.tilings[index(buffer.tensor)].tiles.box(buffer.cell));
}

}  // namespace hexfit
