// The family of operators that slide a window over the axes after the batch and the channels.
#pragma once

#include "ir/ops/primitive.h"

namespace hexfit::ops {

class Windowed : public Primitive {
 public:
  AxisRoles roles(std::span<const AxisRoles>) const final { return image_roles(shape().size()); }

 protected:
  /// Along one axis: tap `t` of output `o` reads input `o * stride - before + t * dilation`.
  struct Window {
    std::int64_t kernel = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t before = 0;
    std::int64_t after = 0;
    [[nodiscard]] std::int64_t span() const { return (kernel - 1) * dilation + 1; }
    [[nodiscard]] std::int64_t start(std::int64_t out) const { return out * stride - before; }
  };
  static constexpr int kFirstSpatial = 2;

  Windowed(Definition definition, int least_inputs, int most_inputs)
      : Primitive(std::move(definition), least_inputs, most_inputs) {
    require(rank() > kFirstSpatial, "its input needs a batch, channels and at least one more axis");
  }

  /// Reads the attributes of a window with these extents.
  void set_window(const Dims& kernel) {
    const int count = rank() - kFirstSpatial;
    const Dims strides = per_axis("strides", count, 1, 1);
    const Dims dilations = per_axis("dilations", count, 1, 1);
    const Dims before = per_axis("before", count, 0, -kMaxElements);
    const Dims after = per_axis("after", count, 0, -kMaxElements);
    kernel_ = kernel;
    taps_ = checked_elements(kernel);
    require(taps_ > 0, "its kernel is empty");
    for (int i = 0; i < count; ++i) {
      require(kernel[i] <= kMaxElements / dilations[i], "its dilated kernel is past the limit of 2^40");
      windows_[kFirstSpatial + i] = {kernel[i], strides[i], dilations[i], before[i], after[i]};
    }
  }

  [[nodiscard]] int rank() const { return input(0).size(); }
  [[nodiscard]] const Window& window(int axis) const { return windows_[axis]; }
  [[nodiscard]] const Dims& kernel() const { return kernel_; }
  [[nodiscard]] std::int64_t taps() const { return taps_; }

  /// How often the window fits along an axis. With `round_up`, one more may overhang, unless it starts in the padding.
  [[nodiscard]] std::int64_t positions(int axis, bool round_up) const {
    const Window& w = window(axis);
    const std::int64_t room = input(0)[axis] + w.before + w.after - w.span();
    std::int64_t count = floor_div(room + (round_up ? w.stride - 1 : 0), w.stride) + 1;
    if (round_up && count > 0 && w.start(count - 1) >= input(0)[axis]) --count;
    require(count > 0 || input(0)[axis] == 0, "its window is larger than its padded input");
    return std::max<std::int64_t>(count, 0);
  }

  /// `out` with each spatial range replaced by the input that its windows cover.
  [[nodiscard]] Box covered(const Box& out) const {
    Box box = out;
    for (int axis = kFirstSpatial; axis < box.rank(); ++axis) {
      const Window& w = window(axis);
      box.lo[axis] = std::clamp<std::int64_t>(w.start(out.lo[axis]), 0, input(0)[axis]);
      box.hi[axis] = std::clamp(w.start(out.hi[axis] - 1) + w.span(), box.lo[axis], input(0)[axis]);
    }
    return box;
  }

  [[nodiscard]] static Box spatial(const Box& box) { return box.sub(kFirstSpatial, box.rank()); }

 private:
  std::array<Window, kMaxRank> windows_{};
  Dims kernel_;
  std::int64_t taps_ = 0;
};

}  // namespace hexfit::ops
