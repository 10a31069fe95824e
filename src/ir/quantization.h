// The scales of a quantised tensor: where each applies, and how they follow the tensor when it is rearranged.
#pragma once

#include <span>

#include "ir/graph.h"

namespace hexfit {

/// The block of a tensor with one scale: its shape, but never empty.
[[nodiscard]] Dims whole_block(Dims shape);

/// How many blocks lie along each axis.
[[nodiscard]] Dims block_grid(const Dims& shape, const Dims& block);

/// One value for each element, from one for each block.
[[nodiscard]] Patch spread_blocks(const Patch& per_block, const Dims& shape, const Dims& block);

/// The quantisation of the result of `op`, which only moves the elements of `moved`, its first inputs; they are all
/// quantised. `rest` holds the values of its other inputs.
[[nodiscard]] Quantization moved_quantization(const OperatorPtr& op, std::span<const Tensor* const> moved,
                                              std::span<const ConstantPtr> rest);

}  // namespace hexfit
