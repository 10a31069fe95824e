// What the two comparisons share: random values, and how far apart two results may be.
#pragma once

#include "ir/graph.h"
#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// Each element depends only on the name and its place, so any box can be had alone. Reals lie in `[low, high)`.
/// Integers are 1 in the first place and else 0 or 1, which suits tokens, positions and masks alike.
[[nodiscard]] Patch random_patch(const hexfit::Tensor& tensor, const Box& box, double low, double high);

/// The largest difference, as a share of the range of `expected`. For integers, the share of them that differ.
[[nodiscard]] double difference(const Patch& expected, const Patch& actual, DType type);

/// The most that rounding explains in a result of this type: that of weights which were folded, and of the result.
[[nodiscard]] double tolerance(const Network& network, DType type);

}  // namespace hexfit::rewrite
