// The axes along which an operator treats each index apart from the others. A part of such an axis can be computed from
// the same part of the operands, which is what lets a slice or a padding move through the operator.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

inline constexpr int kUntied = -1;

/// For each operand, its axis that is this axis of `value`, or kUntied. Nothing if the indices are not apart, as they
/// are not along the axis of a softmax.
[[nodiscard]] std::optional<std::vector<int>> tied_axes(Value value, int axis);

/// The operator of `value` on operands whose tied axes have other extents.
[[nodiscard]] Value resized(Editor& edit, Value value, const std::vector<Value>& operands, const Dims& shape);

}  // namespace hexfit::rewrite
