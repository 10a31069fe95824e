#include "rewrite/match/ties.h"

#include <algorithm>

#include "base/ranges.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

using Ties = std::optional<std::vector<int>>;

/// The given operands' ties, and none for the others.
std::vector<int> ties(Value value, std::vector<int> first) {
  first.resize(value->node->inputs.size(), kUntied);
  return first;
}

int broadcast_axis(Value operand, Value value, int axis) {
  const int own = operand == nullptr ? kUntied : axis - (value->rank() - operand->rank());
  return own >= 0 && operand->shape[own] == value->shape[axis] ? own : kUntied;
}

Ties matmul_ties(Value value, int axis) {
  const Value a = value->input(0);
  const Value b = value->input(1);
  if (a->rank() < 2 || b->rank() < 2) return std::nullopt;
  if (axis == value->rank() - 1) return ties(value, {kUntied, b->rank() - 1});
  if (axis == value->rank() - 2) return ties(value, {a->rank() - 2});
  return ties(value, {broadcast_axis(a, value, axis), broadcast_axis(b, value, axis)});
}

Ties gemm_ties(Value value, int axis) {
  const auto turned = [&](const char* name) { return value->attributes().integer(name, 0) != 0 ? 1 - axis : axis; };
  return ties(value, {axis == 0 ? turned("transA") : kUntied, axis == 1 ? turned("transB") : kUntied,
                      broadcast_axis(value->input(2), value, axis)});
}

Ties conv_ties(Value value, int axis) {
  if (axis == 0) return ties(value, {0});
  if (axis == 1 && value->attributes().integer("group", 1) == 1)
    return ties(value, {kUntied, 0, value->input(2) != nullptr ? 0 : kUntied});
  return std::nullopt;
}

Ties gather_ties(Value value, int axis) {
  const int first = axis_of(value, 0);
  const int count = value->input(1)->rank();
  if (axis < first) return ties(value, {axis});
  return axis < first + count ? ties(value, {kUntied, axis - first}) : ties(value, {axis - count + 1});
}

Ties reduction_ties(Value value, int axis, const Dims& reduced) {
  if (value->rank() == value->input(0)->rank()) return contains(reduced, axis) ? Ties() : ties(value, {axis});
  for (const std::int64_t gone : reduced) axis += gone <= axis ? 1 : 0;
  return ties(value, {axis});
}

bool has_other_results(Value value) {
  return std::ranges::any_of(value->node->outputs, [&](const Tensor& other) {
    return &other != value && (other.is_output || !other.readers.empty());
  });
}

}  // namespace

std::optional<std::vector<int>> tied_axes(Value value, int axis) {
  const std::vector<Value>& inputs = value->node->inputs;
  const auto alone_if = [&](bool apart, int own) { return apart ? Ties(ties(value, {own})) : std::nullopt; };
  // The host quantises an input, unless something else comes first.
  if (value->is(kRequantize) && inputs[0]->is(kInput)) return std::nullopt;
  if (is_elementwise(value)) return mapped(inputs, [&](Value input) { return broadcast_axis(input, value, axis); });
  if (value->is("Transpose")) return ties(value, {static_cast<int>(perm_of(value)[axis])});
  if (value->is("MatMul")) return matmul_ties(value, axis);
  if (value->is("Gemm")) return gemm_ties(value, axis);
  if (value->is("Conv")) return conv_ties(value, axis);
  if (value->is("Gather")) return gather_ties(value, axis);
  if (is_reshape(value)) {
    const std::optional<int> own = same_axis(value->shape, axis, inputs[0]->shape);
    return alone_if(own.has_value(), own.value_or(0));
  }
  if (slice_of(value)) return alone_if(value->shape[axis] == inputs[0]->shape[axis], axis);
  if (value->is("Concat") && axis != axis_of(value, 0))
    return mapped(inputs, [&](Value input) { return input->elements() > 0 ? axis : kUntied; });
  if (const std::optional<Dims> reduced = reduced_axes(value)) return reduction_ties(value, axis, *reduced);
  if (has_other_results(value)) return std::nullopt;
  if (value->is("Softmax") || value->is("LogSoftmax")) return alone_if(axis < axis_of(value, -1), axis);
  if (value->is("LayerNormalization") || value->is("RMSNormalization")) {
    const int first = axis_of(value, -1);
    const auto is_per_row = [&](Value weight) { return weight != nullptr && weight->rank() > value->rank() - first; };
    return alone_if(axis < first && !is_per_row(value->input(1)) && !is_per_row(value->input(2)), axis);
  }
  if (value->is("BatchNormalization") && value->attributes().integer("training_mode", 0) == 0)
    return axis == 1 ? ties(value, {1, 0, 0, 0, 0}) : ties(value, {axis});
  return std::nullopt;
}

Value resized(Editor& edit, Value value, const std::vector<Value>& operands, const Dims& shape) {
  if (is_reshape(value)) return edit.rounded(edit.reshape(operands[0], shape), value->rounding);
  if (value->is("Concat")) {
    return edit.like(value, filtered(operands, [](Value part) { return part->elements() > 0; }), shape);
  }
  std::optional<Box> box = value->is("Gather") ? std::nullopt : slice_of(value);
  if (!box) return edit.like(value, operands, shape);
  for (int axis = 0; axis < shape.size(); ++axis) box->hi[axis] = box->lo[axis] + shape[axis];
  return edit.rounded(edit.slice(operands[0], *box), value->rounding);
}

}  // namespace hexfit::rewrite
