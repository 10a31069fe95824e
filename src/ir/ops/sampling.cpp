// Sampling at places known only at run time. Any row of the image may be needed, so a chain visits them all, and each
// task takes the taps that fall in its rows.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

struct Tap {
  std::int64_t at;
  double weight;
};
using Taps = std::vector<Tap>;

/// Far outside any image, yet safe to convert to an integer. NaN goes there too.
double limited(double x) { return x > -0x1p42 ? std::min(x, 0x1p42) : -0x1p42; }

/// Every pair of a tap of `outer` and one of `inner` that lies in `[lo, hi)`, as row-major offsets.
Taps crossed(const Taps& outer, const Taps& inner, std::int64_t lo, std::int64_t hi) {
  Taps result;
  for (const Tap& a : outer) {
    for (const Tap& b : inner) {
      if (b.at >= lo && b.at < hi) result.push_back({a.at * (hi - lo) + b.at - lo, a.weight * b.weight});
    }
  }
  return result;
}

class GridSample final : public Primitive {
 public:
  explicit GridSample(Definition definition)
      : Primitive(std::move(definition), 2, 2),
        mode_(static_cast<Mode>(choice("mode", {"linear", "nearest", "cubic"}))),
        padding_(static_cast<Padding>(choice("padding_mode", {"zeros", "border", "reflection"}))),
        corners_(flag("align_corners")),
        pixels_(flag("pixels")) {
    const Dims& x = input(0);
    const Dims& points = input(1);
    require(x.size() > 2 && x.product() > 0, "its input is no image");
    require(points.size() > 2 && points[0] == x[0] && points.back() == x.size() - 2,
            "its grid does not match its input");
    set_domain(joined(x.sub(0, 2), points.sub(1, points.size() - 1)), {x[2]});
    for (int axis = 2; axis < x.size(); ++axis) taps_ *= mode_ == Mode::kCubic ? 4 : mode_ == Mode::kLinear ? 2 : 1;
  }

  Box footprint(int index, const Slice& slice) const override {
    const Box& out = slice.out;
    Box box = with_range(Box::whole(input(index)), 0, out.lo[0], out.hi[0]);
    if (index == 0)
      return with_range(with_range(box, 1, out.lo[1], out.hi[1]), 2, slice.reduce.lo[0], slice.reduce.hi[0]);
    for (int axis = 2; axis < out.rank(); ++axis) box = with_range(box, axis - 1, out.lo[axis], out.hi[axis]);
    return box;
  }

  Work work(const Slice& slice) const override {
    return vector_work(VectorClass::kResample, slice.out.elements() * taps_);
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const override {
    const Box read = footprint(0, slice);
    const Dense x(inputs[0], read);
    const Dense points(inputs[1], footprint(1, slice));
    const std::int64_t in_plane = row_major_strides(read.extents())[1];
    const std::int64_t out_plane = row_major_strides(slice.out.extents())[1];
    const std::int64_t channels = read.extent(1);
    const int axes = read.rank() - 2;
    for (std::int64_t point = 0; point < read.extent(0) * out_plane; ++point) {
      Taps taps{{0, 1}};
      for (int axis = 0; axis < axes; ++axis) {
        const double coordinate = points[point * axes + (pixels_ ? axis : axes - 1 - axis)];
        taps = crossed(taps, taps_along(coordinate, input(0)[2 + axis]), read.lo[2 + axis], read.hi[2 + axis]);
      }
      const std::int64_t first = point / out_plane * channels;
      for (std::int64_t plane = first; plane < first + channels; ++plane) {
        for (const Tap& tap : taps)
          state[plane * out_plane + point % out_plane] += tap.weight * x[plane * in_plane + tap.at];
      }
    }
    if (ends_chain(slice)) std::copy_n(state.begin(), out.values.size(), out.values.begin());
  }

  AxisRoles roles(std::span<const AxisRoles>) const override { return image_roles(shape().size()); }

 private:
  enum class Mode : std::uint8_t { kLinear, kNearest, kCubic };
  enum class Padding : std::uint8_t { kZeros, kBorder, kReflection };

  /// With zero padding a tap stays outside, where no task takes it.
  [[nodiscard]] std::int64_t padded(std::int64_t at, std::int64_t size) const {
    if (padding_ == Padding::kZeros) return at;
    if (padding_ == Padding::kBorder || size == 1) return std::clamp<std::int64_t>(at, 0, size - 1);
    const std::int64_t period = corners_ ? 2 * (size - 1) : 2 * size;
    const std::int64_t phase = floor_mod(at, period);
    return phase < size ? phase : period - phase - (corners_ ? 0 : 1);
  }

  [[nodiscard]] Taps taps_along(double coordinate, std::int64_t size) const {
    const auto extent = static_cast<double>(size);
    const double scaled = corners_ ? (coordinate + 1) / 2 * (extent - 1) : ((coordinate + 1) * extent - 1) / 2;
    // Grids are float32, in which a point that is meant to lie halfway between two pixels does.
    const double x = limited(pixels_ ? coordinate : mode_ == Mode::kNearest ? static_cast<float>(scaled) : scaled);
    if (mode_ == Mode::kNearest) return {{padded(static_cast<std::int64_t>(std::nearbyint(x)), size), 1}};
    const auto below = static_cast<std::int64_t>(std::floor(x));
    const int radius = mode_ == Mode::kCubic ? 2 : 1;
    Taps taps;
    for (std::int64_t at = below + 1 - radius; at <= below + radius; ++at) {
      const double distance = std::abs(static_cast<double>(at) - x);
      taps.push_back({padded(at, size), mode_ == Mode::kCubic ? cubic_weight(distance, -0.75) : 1 - distance});
    }
    return taps;
  }

  Mode mode_;
  Padding padding_;
  bool corners_;
  bool pixels_;
  std::int64_t taps_ = 1;
};

class RoiPool final : public Primitive {
 public:
  explicit RoiPool(Definition definition)
      : Primitive(std::move(definition), 3, 3),
        function_(static_cast<Function>(choice("function", {"average", "max", "cell_max"}))),
        scale_(attributes().real("spatial_scale", 1)),
        samples_(bounded("sampling_ratio", 0, 0)),
        half_pixel_(flag("half_pixel")) {
    const Dims& x = input(0);
    require(x.size() == 4 && x.product() > 0, "its input is no image");
    require(input(2).size() == 1 && input(1) == Dims{input(2)[0], 4}, "each box needs four corners and an image");
    require(samples_ <= kMostSamples, "its sampling ratio is past the limit of 1024");
    set_domain({input(2)[0], x[1], bounded("height", 1, 1), bounded("width", 1, 1)}, {x[0], x[2]});
    // Where the boxes decide the samples, two along each axis are assumed.
    taps_ = 4 * (samples_ > 0 ? samples_ * samples_ : 4);
    require_countable(shape().product(), taps_);
  }

  Box footprint(int index, const Slice& slice) const override {
    const auto& [out, rows] = slice;
    if (index > 0) return with_range(Box::whole(input(index)), 0, out.lo[0], out.hi[0]);
    return {{rows.lo[0], out.lo[1], rows.lo[1], 0}, {rows.hi[0], out.hi[1], rows.hi[1], input(0)[3]}};
  }

  Work work(const Slice& slice) const override {
    return vector_work(VectorClass::kResample, slice.out.elements() * taps_);
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const override {
    const Box read = footprint(0, slice);
    const Dense x(inputs[0], read);
    const bool sums = function_ == Function::kAverage;
    if (!sums && slice.reduce.lo == Dims{0, 0}) std::ranges::fill(state, kNothing);
    for_each_point(with_range(slice.out, 1, 0, 1), [&](Dims at) {
      const std::int64_t image = checked_index(inputs[2].at({at[0]}), input(0)[0]);
      if (image < read.lo[0] || image >= read.hi[0]) return;
      const Taps rows = crossed({{0, 1}}, taps_along(inputs[1], at, 2), read.lo[2], read.hi[2]);
      const Taps taps = crossed(rows, taps_along(inputs[1], at, 3), 0, read.hi[3]);
      for (at[1] = read.lo[1]; at[1] < read.hi[1]; ++at[1]) {
        const std::int64_t plane = (image - read.lo[0]) * read.extent(1) + at[1] - read.lo[1];
        double& result = state[Patch{slice.out, {}, {}}.offset(at)];
        for (const Tap& tap : taps) {
          const double value = tap.weight * x[plane * read.extent(2) * read.extent(3) + tap.at];
          result = sums ? result + value : std::max(result, value);
        }
      }
    });
    if (!ends_chain(slice)) return;
    for (std::size_t i = 0; i < out.values.size(); ++i) out.values[i] = state[i] == kNothing ? 0 : state[i];
  }

  AxisRoles roles(std::span<const AxisRoles>) const override { return image_roles(4); }

 private:
  enum class Function : std::uint8_t { kAverage, kMax, kCellMax };
  static constexpr double kNothing = -std::numeric_limits<double>::infinity();
  static constexpr std::int64_t kMostSamples = 1024;

  /// The taps, along `axis` of the image, of the bin that gives the output `at`.
  [[nodiscard]] Taps taps_along(const Patch& boxes, const Dims& at, int axis) const {
    const double start = limited(boxes.at({at[0], 3 - axis}) * scale_);
    const double end = limited(boxes.at({at[0], 5 - axis}) * scale_);
    const auto bins = static_cast<double>(shape()[axis]);
    const auto bin = static_cast<double>(at[axis]);
    if (function_ == Function::kCellMax) {
      const double cells = std::max(std::round(end) - std::round(start) + 1, 1.0);
      return whole_cells(std::round(start) + std::floor(bin * cells / bins),
                         std::round(start) + std::ceil((bin + 1) * cells / bins), input(0)[axis]);
    }
    const double width = (half_pixel_ ? end - start : std::max(end - start, 1.0)) / bins;
    return interpolated(start - (half_pixel_ ? 0.5 : 0) + bin * width, width, input(0)[axis]);
  }

  [[nodiscard]] static Taps whole_cells(double first, double last, std::int64_t size) {
    Taps taps;
    const std::int64_t end = std::min(static_cast<std::int64_t>(last), size);
    for (auto at = static_cast<std::int64_t>(std::max(first, 0.0)); at < end; ++at) taps.push_back({at, 1});
    return taps;
  }

  [[nodiscard]] Taps interpolated(double start, double width, std::int64_t size) const {
    const std::int64_t count =
        samples_ > 0 ? samples_ : static_cast<std::int64_t>(std::ceil(static_cast<float>(width)));
    require(count <= kMostSamples, "a box is too large to sample");
    const double share = function_ == Function::kAverage ? 1 / static_cast<double>(count) : 1;
    const auto extent = static_cast<double>(size);
    Taps taps;
    for (std::int64_t i = 0; i < count; ++i) {
      const double sample = start + (static_cast<double>(i) + 0.5) * width / static_cast<double>(count);
      const double weight = sample < -1 || sample > extent ? 0 : share;
      const double x = std::clamp(sample, 0.0, extent - 1);
      const auto below = static_cast<std::int64_t>(x);
      taps.push_back({below, weight * (1 - x + std::floor(x))});
      taps.push_back({std::min(below + 1, size - 1), weight * (x - std::floor(x))});
    }
    return taps;
  }

  Function function_;
  double scale_;
  std::int64_t samples_;
  bool half_pixel_;
  std::int64_t taps_ = 0;
};

}  // namespace

OperatorPtr make_grid_sample(Operator::Definition definition) { return make<GridSample>(std::move(definition)); }
OperatorPtr make_roi_pool(Operator::Definition definition) { return make<RoiPool>(std::move(definition)); }

}  // namespace hexfit::ops
