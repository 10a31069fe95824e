// A scale and a shift for each channel, and the layers whose weights can take them over.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

/// operand x scale + shift, along one axis. Each has one value for each index of it, or is null.
struct Affine {
  Value operand = nullptr;
  int axis = 0;
  Value scale = nullptr;
  Value shift = nullptr;
};

/// A Mul, Div, Add or Sub with a float weight that varies along one axis, or a BatchNormalization.
[[nodiscard]] std::optional<Affine> affine_of(Editor& edit, Value value);

/// The result of `affine` from a layer with other weights, if only reshapes and transposes lie between them. The
/// layer is a Conv, a linear layer or a norm, and `accepts` it.
[[nodiscard]] Value absorbed(Editor& edit, const Affine& affine, bool (*accepts)(Value layer));

}  // namespace hexfit::rewrite
