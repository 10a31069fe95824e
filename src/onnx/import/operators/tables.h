// Weights that a formula defines: coordinates, windows, Fourier bases.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace hexfit {

/// A weight whose element at each point is `formula(point)`, worked out only when its values are asked for.
TensorId tabulated(Builder& builder, const Dims& shape, DType type, std::function<double(const Dims&)> formula);

/// The coordinates along one axis of `shape`, with extent 1 on the others.
TensorId coordinates(Builder& builder, const Dims& shape, int axis);

TensorId zeros(Builder& builder, const Dims& shape, DType type);

}  // namespace hexfit
