// Integer weights whose bytes hold several codes each.
#pragma once

#include <cstdint>

#include "ir/builder.h"

namespace hexfit {

/// Throws Unsupported unless the width is 2, 4 or 8.
[[nodiscard]] DType code_type(std::int64_t width);
/// The codes of a weight whose bytes hold several each, lowest bits first. Each run of the last axis starts a byte.
TensorId unpacked(Builder& b, TensorId packed, const Dims& shape, DType codes);

}  // namespace hexfit
