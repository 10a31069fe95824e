#include "ir/quantization.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/builder.h"
#include "ir/constants.h"
#include "ir/ops/catalogue.h"

namespace hexfit {
namespace {

/// A reshape keeps a block a box if every axis that is cut into blocks is still an axis.
std::optional<Dims> reshaped_block(const Dims& from, const Dims& block, const Dims& to) {
  Dims result = to;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (block[axis] >= from[axis]) continue;
    const std::int64_t before = from.sub(0, axis).product();
    int match = 0;
    while (match < to.size() && (to.sub(0, match).product() != before || to[match] != from[axis])) ++match;
    if (match == to.size()) return std::nullopt;
    result[match] = block[axis];
  }
  return result;
}

std::optional<Dims> sliced_block(const Operator& op, Dims block) {
  const Attributes::Ints starts = op.attributes().ints("starts");
  const Attributes::Ints steps = op.attributes().ints("steps");
  for (int axis = 0; axis < block.size(); ++axis) {
    const bool uniform = block[axis] == 1 || block[axis] >= op.input(0)[axis];
    if (!uniform && (steps[axis] != 1 || starts[axis] % block[axis] != 0)) return std::nullopt;
    block[axis] = std::min(block[axis], op.shape()[axis]);
  }
  return block;
}

std::optional<Dims> moved_block(const Operator& op, const Dims& block) {
  if (op.kind() == kind::kReshape) return reshaped_block(op.input(0), block, op.shape());
  if (op.kind() == kind::kSlice) return sliced_block(op, block);
  if (op.kind() != kind::kTranspose) return std::nullopt;
  return permuted(block, Dims(op.attributes().ints("perm")));
}

Patch first_of_each_block(const Patch& values, const Dims& block) {
  Patch result = Patch::filled(Box::whole(block_grid(values.box.hi, block)), 0);
  std::size_t next = 0;
  for_each_point(result.box, [&](Dims at) {
    for (int axis = 0; axis < at.size(); ++axis) at[axis] *= block[axis];
    result.values[next++] = values.at(at);
  });
  return result;
}

/// Moves the scales, or the zero points, as `op` moves the elements that they belong to.
ConstantPtr moved_parameter(const OperatorPtr& op, std::span<const Tensor* const> moved,
                            std::span<const ConstantPtr> rest, ConstantPtr Quantization::* member, const Dims& block) {
  std::vector<ConstantPtr> sources;
  std::vector<Dims> blocks;
  bool any = false;
  for (const Tensor* tensor : moved) {
    const ConstantPtr& given = (*tensor->quantization).*member;
    any = any || given;
    sources.push_back(given ? given : make_constant(Patch::filled({}, 0)));
    blocks.push_back(given ? tensor->quantization->block : whole_block(tensor->shape));
  }
  if (!any) return nullptr;
  sources.insert(sources.end(), rest.begin(), rest.end());
  const std::int64_t elements = std::max(op->input(0).product(), op->shape().product());
  return computed_constant(elements, std::move(sources), [op, blocks, block](std::span<const Patch> values) {
    std::vector<Patch> inputs(values.begin(), values.end());
    for (int i = 0; i < std::ssize(blocks); ++i) inputs[i] = spread_blocks(values[i], op->input(i), blocks[i]);
    return first_of_each_block(evaluate(*op, inputs), block);
  });
}

}  // namespace

Dims whole_block(Dims shape) {
  for (std::int64_t& extent : shape) extent = std::max<std::int64_t>(extent, 1);
  return shape;
}

Dims block_grid(const Dims& shape, const Dims& block) {
  Dims grid = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    grid[axis] = ceil_div(shape[axis], std::max<std::int64_t>(block[axis], 1));
  }
  return grid;
}

Patch spread_blocks(const Patch& per_block, const Dims& shape, const Dims& block) {
  const Dims grid = block_grid(shape, block);
  Patch result = Patch::filled(Box::whole(shape), 0);
  std::size_t next = 0;
  for_each_point(result.box, [&](const Dims& at) {
    std::int64_t offset = 0;
    for (int axis = 0; axis < at.size(); ++axis) offset = offset * grid[axis] + at[axis] / block[axis];
    result.values[next++] = per_block.values[offset];
  });
  return result;
}

Quantization moved_quantization(const OperatorPtr& op, std::span<const Tensor* const> moved,
                                std::span<const ConstantPtr> rest) {
  const Quantization& first = *moved[0]->quantization;
  const bool alone = moved.size() == 1;
  if (alone && block_grid(moved[0]->shape, first.block).product() == 1) {
    return {first.scale, first.zero, whole_block(op->shape()), 0};
  }
  // Where the blocks do not survive, each element gets a scale of its own, which is exact and is not counted as stored.
  const std::optional<Dims> kept = alone ? moved_block(*op, first.block) : std::nullopt;
  const Dims block = kept.value_or(Dims::filled(op->shape().size(), 1));
  return {moved_parameter(op, moved, rest, &Quantization::scale, block),
          moved_parameter(op, moved, rest, &Quantization::zero, block), block, kept ? first.side_bits : 0};
}

}  // namespace hexfit
