// The sizes of buffers and transfers. docs/checking.md states the same rules, and the checker has its own copy of them.
#pragma once

#include <cstdint>

#include "plan/plan.h"

namespace hexfit {

/// A box as it lies in DDR: packed elements, and the side bits of each quantisation block that starts inside it.
[[nodiscard]] std::int64_t packed_size(const Tensor& tensor, const Box& box);
/// A tile as it lies in VTCM or in the spill buffer: if blocked, its extents are rounded up to whole blocks.
[[nodiscard]] std::int64_t padded_size(const Tensor& tensor, const Box& box);

/// The same two for a whole tensor.
[[nodiscard]] inline auto packed_size(const Tensor& tensor) { return packed_size(tensor, Box::whole(tensor.shape)); }
[[nodiscard]] inline auto padded_size(const Tensor& tensor) { return padded_size(tensor, Box::whole(tensor.shape)); }

/// 8 bytes an element if the kernel's declared type is float64 or an integer of 32 bits or more, otherwise 4.
[[nodiscard]] std::int64_t accumulator_size(const Tensor& kernel, const Box& out);
/// Scratch elements have the stored width of the kernel's output, and at least a byte.
[[nodiscard]] std::int64_t scratch_size(const Tensor& kernel, const Slice& slice);
/// What a task fetches by run-time index: `row_count` times the packed size of its footprint's first row. Else 0.
[[nodiscard]] std::int64_t rows_size(const Graph& graph, const Tensor& kernel, const Slice& slice);

/// The bytes of a buffer, summed over the cores that it is striped on, before rounding up to the target's block.
[[nodiscard]] std::int64_t buffer_size(const Schedule& schedule, const BufferRef& buffer);
/// The bytes that a transfer moves: a packed size for a load or a store, otherwise the buffer's size.
[[nodiscard]] std::int64_t transfer_size(const Plan& plan, const Transfer& transfer);

}  // namespace hexfit
