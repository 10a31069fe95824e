// What a node does, whichever way its exporter and its opset spell it.
#pragma once

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// The values of a small weight, if they are there.
[[nodiscard]] std::shared_ptr<const Patch> known_values(Value value);
/// The number that every element of a small weight is. `value` may be null.
[[nodiscard]] std::optional<double> uniform_value(Value value);
/// A list that is this attribute in some opsets and this operand in others. Empty if it is left out; nothing if it is
/// not known.
[[nodiscard]] std::optional<Attributes::Ints> listed(Value value, std::string_view attribute, int operand);
/// The attribute "axis", counted from the front of the first operand.
[[nodiscard]] int axis_of(Value value, std::int64_t otherwise);

/// A Cast of booleans or integers, from which masks are made.
[[nodiscard]] bool is_cast_flag(Value value);
/// 1 - x.
[[nodiscard]] bool is_complement(Value value);
/// Reshape, Squeeze, Unsqueeze or Flatten.
[[nodiscard]] bool is_reshape(Value value);
[[nodiscard]] Dims perm_of(Value transpose);
[[nodiscard]] Dims inverse(const Dims& perm);
/// The part of its first operand that a Slice, a Split or a Gather of neighbours takes.
[[nodiscard]] std::optional<Box> slice_of(Value value);
/// An Expand, or a Tile that only repeats axes of extent 1.
[[nodiscard]] bool is_broadcast(Value value);
[[nodiscard]] bool only_moves_data(Value value);
/// With NumPy's broadcasting, and one result.
[[nodiscard]] bool is_elementwise(Value value);
/// The ascending axes of a Reduce node.
[[nodiscard]] std::optional<Dims> reduced_axes(Value value);
[[nodiscard]] bool is_softmax_of_rows(Value value);

/// The result of a DQ of a weight, with one scale or one for each index of an axis.
[[nodiscard]] bool is_quantized_weight(Value value);
/// That axis, or -1.
[[nodiscard]] int scale_axis(Value weight);

/// The axis of `to` that is the axis of `from`, whole and alone, when one is a reshape of the other.
[[nodiscard]] std::optional<int> same_axis(const Dims& from, int axis, const Dims& to);

/// The operand of a node of two that is not `operand`.
[[nodiscard]] inline Value other_operand(Value value, Value operand) {
  return value->input(value->input(0) == operand ? 1 : 0);
}

}  // namespace hexfit::rewrite
