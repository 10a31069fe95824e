// What the two comparisons share: random values, and how far apart two results may be.
#pragma once

#include "ir/graph.h"
#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// Each element depends only on the name and its place, so any box can be had alone. Reals lie in `[low, high)`.
/// Integers are 1 in the first place and else 0 or 1, which suits tokens, positions and masks alike.
[[nodiscard]] Patch random_patch(const hexfit::Tensor& tensor, const Box& box, double low, double high);

/// From the least value to the greatest, zero included, but without masks. Never zero.
[[nodiscard]] double range_of(const Patch& patch, DType type);

/// The largest difference, as a share of the range of `expected`. For integers, the share of them that differ.
[[nodiscard]] double difference(const Patch& expected, const Patch& actual, DType type, double least_range = 0);

/// With its rounding, the result may stray this many times further from the real values than the original does.
inline constexpr double kMostNoiseRatio = 2.5;

/// One value, as the original computes it and as the result does.
struct Pair {
  Patch before;
  Patch after;
};

/// For a pair that differs by more than `allowed` in doubles. Large sums that cancel, or a step right at a tie, let the
/// last bit of a folded constant decide a value, and then the original's own rounding decides it too. `floats` has
/// every step rounded to its type. If that explains the difference, this is how far it takes the original.
[[nodiscard]] std::optional<double> explaining_noise(const Pair& real, const Pair& floats, DType type, double allowed);

/// The most that rounding explains in a result of this type: that of weights which were folded, and of the result.
[[nodiscard]] double tolerance(const Network& network, DType type);

}  // namespace hexfit::rewrite
