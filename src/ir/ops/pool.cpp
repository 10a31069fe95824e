// Pooling: a maximum, its place, an average or a norm over each window.
#include <algorithm>
#include <cmath>

#include "ir/ops/registry.h"
#include "ir/ops/values.h"
#include "ir/ops/window.h"

namespace hexfit::ops {
namespace {

class Pool final : public Windowed {
 public:
  explicit Pool(Definition definition)
      : Windowed(std::move(definition), 1, 1),
        function_(static_cast<Function>(choice("function", {"max", "average", "lp", "argmax"}))),
        counts_padding_(flag("count_include_pad")),
        column_major_(flag("storage_order")),
        p_(static_cast<double>(bounded("p", 2, 1))) {
    set_window(per_axis("kernel", rank() - kFirstSpatial, 0, 1));
    Dims result = input(0);
    for (int axis = kFirstSpatial; axis < rank(); ++axis) result[axis] = positions(axis, flag("ceil_mode"));
    set_domain(result);
    require_countable(result.product(), taps());
  }

  Box footprint(int, const Slice& slice) const override { return covered(slice.out); }

  Work work(const Slice& slice) const override {
    // Overlapping windows share their loads. One that stands alone is a plain sum or maximum.
    const bool overlaps = shape().product() * taps() > input(0).product() || taps() <= 4;
    const VectorClass alone = function_ == Function::kAverage ? VectorClass::kSimple : VectorClass::kReduction;
    return vector_work(overlaps ? VectorClass::kWindow : alone, slice.out.elements() * taps());
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    const Box read = covered(slice.out);
    const Dense x(inputs[0], read);
    const std::int64_t in_plane = spatial(read).elements();
    const std::int64_t out_plane = spatial(slice.out).elements();
    const std::int64_t channels = slice.out.extent(1);
    const std::int64_t whole_plane = spatial(Box::whole(input(0))).elements();
    double* to = out.values.data();
    Taps taps;
    for_each_point(spatial(slice.out), [&](const Dims& pixel) {
      find_taps(pixel, spatial(read), taps);
      for (std::int64_t plane = 0; plane < slice.out.extent(0) * channels; ++plane) {
        double result = pooled(x.data() + plane * in_plane, taps);
        if (function_ == Function::kArgMax) {
          const std::int64_t image = slice.out.lo[0] + plane / channels;
          result += static_cast<double>((image * input(0)[1] + slice.out.lo[1] + plane % channels) * whole_plane);
        }
        to[plane * out_plane] = result;
      }
      ++to;
    });
  }

 private:
  enum class Function : std::uint8_t { kMax, kAverage, kLp, kArgMax };

  /// The taps of one window that fall inside the input.
  struct Taps {
    std::vector<std::int64_t> offsets;  ///< In a plane of the footprint.
    std::vector<std::int64_t> places;   ///< In a plane of the whole input, in its storage order.
    std::int64_t with_padding = 0;
  };

  void find_taps(const Dims& pixel, const Box& read, Taps& taps) const {
    Box inside = Box::whole(kernel());
    Dims place_strides = row_major_strides(input(0).sub(kFirstSpatial, rank()));
    taps.offsets.clear();
    taps.places.clear();
    taps.with_padding = 1;
    for (int i = 0; i < pixel.size(); ++i) {
      const Window& w = window(kFirstSpatial + i);
      const auto taps_below = [&](std::int64_t limit) {
        return std::clamp<std::int64_t>(-floor_div(w.start(pixel[i]) - limit, w.dilation), 0, w.kernel);
      };
      inside.lo[i] = taps_below(0);
      inside.hi[i] = taps_below(input(0)[kFirstSpatial + i]);
      taps.with_padding *= taps_below(input(0)[kFirstSpatial + i] + w.after);
      if (column_major_) place_strides[i] = input(0).sub(kFirstSpatial, kFirstSpatial + i).product();
    }
    const Dims strides = row_major_strides(read.extents());
    for_each_point(inside, [&](Dims at) {
      for (int i = 0; i < at.size(); ++i) {
        at[i] = window(kFirstSpatial + i).start(pixel[i]) + at[i] * window(kFirstSpatial + i).dilation;
      }
      taps.offsets.push_back(dot(at, strides) - dot(read.lo, strides));
      taps.places.push_back(dot(at, place_strides));
    });
  }

  [[nodiscard]] double pooled(const double* plane, const Taps& taps) const {
    if (taps.offsets.empty()) return 0;
    if (function_ == Function::kMax || function_ == Function::kArgMax) {
      const auto best =
          std::ranges::max_element(taps.offsets, [&](std::int64_t a, std::int64_t b) { return plane[a] < plane[b]; });
      return function_ == Function::kMax ? plane[*best] : static_cast<double>(taps.places[best - taps.offsets.begin()]);
    }
    double sum = 0;
    for (const std::int64_t offset : taps.offsets) {
      sum += function_ == Function::kLp ? std::pow(std::abs(plane[offset]), p_) : plane[offset];
    }
    if (function_ == Function::kLp) return std::pow(sum, 1 / p_);
    return sum / static_cast<double>(counts_padding_ ? taps.with_padding : std::ssize(taps.offsets));
  }

  Function function_;
  bool counts_padding_;
  bool column_major_;
  double p_;
};

}  // namespace

OperatorPtr make_pool(Operator::Definition definition) { return make<Pool>(std::move(definition)); }

}  // namespace hexfit::ops
