// Where the windows of a pooling lie, whichever attributes say so.
#pragma once

#include <cstdint>
#include <vector>

#include "rewrite/repairs/axes.h"

namespace hexfit::rewrite::restate {

inline constexpr int kFirstSpatialAxis = 2;

/// Along one axis: tap `t` of output `o` reads input `o * stride - before + t * dilation`.
struct Window {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;

  [[nodiscard]] std::int64_t span() const { return (kernel - 1) * dilation + 1; }
  [[nodiscard]] Places taps(std::int64_t out) const { return progression(out * stride - before, kernel, dilation); }
  /// The padding after the input that gives as many windows without `ceil_mode`.
  [[nodiscard]] std::int64_t overhang() const;
};

/// One for each spatial axis of the result of a pooling, which may be a global one.
[[nodiscard]] std::vector<Window> windows_of(Value pooled);
/// kernel_shape, strides and pads.
[[nodiscard]] NewAttributes window_attributes(const std::vector<Window>& windows);

}  // namespace hexfit::rewrite::restate
