// Resize. Every mode is separable, so the kernel resamples one axis after another.
#include <cmath>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

/// Scales are stored as float32, so a coordinate that is meant to be a tie or an integer can miss it by a rounding.
double snapped(double x) {
  const double half = std::nearbyint(2 * x) / 2;
  return std::abs(x - half) <= 1e-9 + 0x1p-24 * std::abs(x) ? half : x;
}

class Resize final : public Primitive {
 public:
  explicit Resize(Definition definition)
      : Primitive(std::move(definition), 1, 1),
        mode_(static_cast<Mode>(choice("mode", {"nearest", "linear", "cubic"}))),
        transform_(
            static_cast<Transform>(choice("coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}))),
        rounding_(static_cast<Rounding>(
            choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))),
        cubic_a_(attributes().real("cubic_coeff_a", -0.75)),
        extrapolation_(attributes().real("extrapolation_value", 0)),
        excludes_outside_(flag("exclude_outside")) {
    set_domain(shape_attribute());
    const int rank = shape().size();
    const Attributes::Reals scales = attributes().reals("scales");
    const Attributes::Reals roi = transform_ == Transform::kCrop ? attributes().reals("roi") : Attributes::Reals{};
    require(rank == input(0).size() && scales.size() == rank, "it needs a size and a scale for each axis");
    require(roi.empty() || roi.size() == 2 * scales.size(), "its roi needs a start and an end for each axis");
    if (shape().product() == 0) return;
    require(input(0).product() > 0, "its input is empty");
    for (int axis = 0; axis < rank; ++axis) {
      axes_[axis] = map_axis(axis, scales[axis], roi.empty() ? 0 : roi[axis], roi.empty() ? 1 : roi[rank + axis]);
      if (axes_[axis].unchanged || mode_ == Mode::kNearest) continue;
      const auto along = static_cast<std::int64_t>(std::ceil(2 * axes_[axis].radius));
      require_countable(taps_, along);
      taps_ *= along;
    }
    require_countable(shape().product(), taps_);
  }

  Box footprint(int, const Slice& slice) const override {
    if (slice.out.empty()) return Box::none(shape().size());
    Box box = slice.out;
    for (int axis = 0; axis < box.rank(); ++axis) {
      if (axes_[axis].unchanged) continue;
      const double a = axes_[axis].source(box.lo[axis]);
      const double b = axes_[axis].source(box.hi[axis] - 1);
      box.lo[axis] = clamped(first_tap(axis, std::min(a, b)), axis);
      box.hi[axis] = clamped(last_tap(axis, std::max(a, b)), axis) + 1;
    }
    return box;
  }

  Work work(const Slice& slice) const override {
    return vector_work(VectorClass::kResample, slice.out.elements() * taps_);
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    const Box read = footprint(0, slice);
    Patch current{read, rows_along(inputs[0], read, {}), {}};
    // Axes that shrink go first, so that nothing in between is larger than both ends.
    for (const bool shrinking : {true, false}) {
      for (int axis = 0; axis < read.rank(); ++axis) {
        const bool shrinks = slice.out.extent(axis) < read.extent(axis);
        if (!axes_[axis].unchanged && shrinks == shrinking) current = resampled(current, axis, slice.out);
      }
    }
    out.values = std::move(current.values);
    if (transform_ != Transform::kCrop) return;
    for_each_point(slice.out, [&](const Dims& at) {
      for (int axis = 0; axis < at.size(); ++axis) {
        const double x = axes_[axis].source(at[axis]);
        if (x < 0 || x > static_cast<double>(input(0)[axis] - 1)) out.at(at) = extrapolation_;
      }
    });
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override {
    const bool channels_first = shape().size() > 2 && axes_[1].unchanged;
    return channels_first ? image_roles(shape().size()) : inputs[0];
  }

 private:
  enum class Mode : std::uint8_t { kNearest, kLinear, kCubic };
  enum class Transform : std::uint8_t { kHalfPixel, kSymmetric, kPytorch, kCorners, kAsymmetric, kTfNearest, kCrop };
  enum class Rounding : std::uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil };

  struct AxisMap {
    double origin = 0;
    double step = 1;
    double stretch = 1;  ///< Antialiasing widens the filter by this factor.
    double radius = 0;
    bool unchanged = true;
    [[nodiscard]] double source(std::int64_t out) const { return snapped(origin + step * static_cast<double>(out)); }
  };

  [[nodiscard]] AxisMap map_axis(int axis, double scale, double start, double end) const {
    require(scale > 0 && std::isfinite(scale), "its scales must be positive");
    const auto in = static_cast<double>(input(0)[axis]);
    const auto out = static_cast<double>(shape()[axis]);
    // Where a scale gives no whole length, ONNX Runtime and PyTorch put the last sample at the end all the same.
    if (transform_ == Transform::kCorners || transform_ == Transform::kCrop ||
        (transform_ == Transform::kPytorch && out == 1))
      scale = out / in;
    const double length = snapped(scale * in);
    AxisMap map{.origin = 0.5 / scale - 0.5, .step = 1 / scale};
    if (transform_ == Transform::kSymmetric) map.origin += in / 2 * (1 - out / length);
    if (transform_ == Transform::kPytorch && length <= 1) map.origin = mode_ == Mode::kCubic ? -0.5 : 0;
    if (transform_ == Transform::kAsymmetric) map.origin = 0;
    if (transform_ == Transform::kTfNearest) map.origin = 0.5 / scale;
    if (transform_ == Transform::kCorners || transform_ == Transform::kCrop) {
      const bool centred = length <= 1 && transform_ == Transform::kCrop;
      map.origin = (centred ? (start + end) / 2 : start) * (in - 1);
      map.step = length <= 1 ? 0 : (end - start) * (in - 1) / (length - 1);
    }
    require(std::abs(map.origin) + std::abs(map.step) * out < 0x1p50, "it samples too far outside its input");
    if (flag("antialias")) map.stretch = std::clamp(1 / scale, 1.0, in);
    map.radius = (mode_ == Mode::kCubic ? 2 : 1) * map.stretch;
    map.unchanged = in == out && map.origin == 0 && (map.step == 1 || in == 1);
    return map;
  }

  [[nodiscard]] double nearest(double x) const {
    if (rounding_ == Rounding::kPreferFloor) return std::ceil(x - 0.5);
    if (rounding_ == Rounding::kPreferCeil) return std::floor(x + 0.5);
    return rounding_ == Rounding::kFloor ? std::floor(x) : std::ceil(x);
  }
  [[nodiscard]] std::int64_t first_tap(int axis, double x) const {
    return static_cast<std::int64_t>(mode_ == Mode::kNearest ? nearest(x) : std::floor(x - axes_[axis].radius) + 1);
  }
  [[nodiscard]] std::int64_t last_tap(int axis, double x) const {
    return static_cast<std::int64_t>(mode_ == Mode::kNearest ? nearest(x) : std::ceil(x + axes_[axis].radius) - 1);
  }
  [[nodiscard]] std::int64_t clamped(std::int64_t tap, int axis) const {
    return std::clamp<std::int64_t>(tap, 0, input(0)[axis] - 1);
  }

  [[nodiscard]] double weight(double distance) const {
    if (mode_ == Mode::kNearest) return 1;
    if (mode_ == Mode::kLinear) return 1 - distance;
    return cubic_weight(distance, cubic_a_);
  }

  /// The input coordinates that an output coordinate reads, with weights that sum to one.
  [[nodiscard]] std::vector<std::pair<std::int64_t, double>> taps_of(int axis, std::int64_t out) const {
    const double x = axes_[axis].source(out);
    std::vector<std::pair<std::int64_t, double>> taps;
    double total = 0;
    for (std::int64_t tap = first_tap(axis, x); tap <= last_tap(axis, x); ++tap) {
      if (excludes_outside_ && mode_ != Mode::kNearest && tap != clamped(tap, axis)) continue;
      taps.emplace_back(clamped(tap, axis), weight(std::abs(static_cast<double>(tap) - x) / axes_[axis].stretch));
      total += taps.back().second;
    }
    for (auto& tap : taps) tap.second /= total;
    return taps;
  }

  [[nodiscard]] Patch resampled(const Patch& from, int axis, const Box& out) const {
    Patch to = Patch::filled(with_range(from.box, axis, out.lo[axis], out.hi[axis]), 0);
    const std::int64_t outer = from.box.extents().sub(0, axis).product();
    const std::int64_t inner = row_major_strides(from.box.extents())[axis];
    for (std::int64_t at = 0; at < out.extent(axis); ++at) {
      for (const auto& [tap, share] : taps_of(axis, out.lo[axis] + at)) {
        for (std::int64_t row = 0; row < outer; ++row) {
          const double* source = &from.values[(row * from.box.extent(axis) + tap - from.box.lo[axis]) * inner];
          double* target = &to.values[(row * out.extent(axis) + at) * inner];
          for (std::int64_t i = 0; i < inner; ++i) target[i] += share * source[i];
        }
      }
    }
    return to;
  }

  Mode mode_;
  Transform transform_;
  Rounding rounding_;
  double cubic_a_;
  double extrapolation_;
  bool excludes_outside_;
  std::array<AxisMap, kMaxRank> axes_{};
  std::int64_t taps_ = 1;
};

}  // namespace

OperatorPtr make_resize(Operator::Definition definition) { return make<Resize>(std::move(definition)); }

}  // namespace hexfit::ops
