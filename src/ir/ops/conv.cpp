// Convolution and its transpose, as matrix products by im2col, formed one panel at a time.
#include <algorithm>
#include <cmath>

#include "ir/ops/catalogue.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"
#include "ir/ops/window.h"

namespace hexfit::ops {
namespace {

class Conv final : public Windowed {
 public:
  explicit Conv(Definition definition)
      : Windowed(std::move(definition), 2, 3),
        transposed_(kind() == kind::kConvTranspose),
        groups_(bounded("group", 1, 1)) {
    const Dims& x = input(0);
    const Dims& w = input(1);
    require(w.size() == rank(), "its input and weight differ in rank");
    require(w[0] > 0 && w[1] > 0 && w[0] % groups_ == 0, "its weight does not divide into its groups");
    group_in_ = transposed_ ? w[0] / groups_ : w[1];
    group_out_ = transposed_ ? w[1] : w[0] / groups_;
    require(x[1] == group_in_ * groups_, "the channels of its input do not match its weight");
    set_window(w.sub(kFirstSpatial, rank()));
    Dims result{x[0], group_out_ * groups_};
    for (int axis = kFirstSpatial; axis < rank(); ++axis) {
      result.push_back(transposed_ ? spread(axis) : positions(axis, false));
    }
    set_domain(result, groups_ == 1 ? Dims{group_in_} : Dims{});
    require(input_count() == 2 || input(2) == Dims{result[1]}, "its bias needs one value for each output channel");
    require_countable(std::max(result.product(), x.product()), std::max(group_in_, group_out_) * taps());
  }

  Box footprint(int index, const Slice& slice) const override {
    const Box& out = slice.out;
    if (index == 2) return {{out.lo[1]}, {out.hi[1]}};
    const Range read = channels_read(slice);
    if (index == 0) return with_range(transposed_ ? sources(out) : covered(out), 1, read.lo, read.hi);
    const Box all = Box::whole(input(1));
    if (!transposed_) {
      const Range inner = depth(slice);
      return with_range(with_range(all, 0, out.lo[1], out.hi[1]), 1, inner.lo, inner.hi);
    }
    const std::int64_t first = out.lo[1] % group_out_;
    const Box rows = with_range(all, 0, read.lo, read.hi);
    return first + out.extent(1) > group_out_ ? rows : with_range(rows, 1, first, first + out.extent(1));
  }

  bool read_at_end(int index) const override { return index == 2; }

  std::int64_t scratch_elements(const Slice& slice) const override {
    constexpr std::int64_t kPanel = 32;
    if (taps() == 1) return 0;
    return std::min(kPanel, pixels(slice.out)) * std::min(kPanel, channels_read(slice).size()) * taps();
  }

  Work work(const Slice& slice) const override {
    const std::int64_t groups = std::max<std::int64_t>(1, groups_of(slice.out).size());
    Work work;
    work.products[0] = {groups, transposed_ ? source_pixels(slice.out) : pixels(slice.out),
                        depth(slice).size() * taps(), ceil_div(slice.out.extent(1), groups), taps()};
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const override {
    if (groups_ > 1) std::ranges::fill(out.values, 0);
    accumulate(inputs, slice, groups_ > 1 ? out.values.data() : state.data());
    if (!ends_chain(slice)) return;
    if (groups_ == 1) std::copy_n(state.begin(), out.values.size(), out.values.begin());
    if (input_count() < 3) return;
    const std::int64_t plane = spatial(slice.out).elements();
    for (std::int64_t row = 0; row * plane < std::ssize(out.values); ++row) {
      const double bias = inputs[2].at({slice.out.lo[1] + row % slice.out.extent(1)});
      for (std::int64_t i = 0; i < plane; ++i) out.values[row * plane + i] += bias;
    }
  }

 private:
  struct Range {
    std::int64_t lo;
    std::int64_t hi;
    [[nodiscard]] std::int64_t size() const { return hi - lo; }
  };

  [[nodiscard]] std::int64_t spread(int axis) const {
    const Window& w = window(axis);
    require(input(0)[axis] <= kMaxElements / w.stride, "its result is past the limit of 2^40 elements");
    return (input(0)[axis] - 1) * w.stride + w.span() - w.before - w.after;
  }

  /// For the transpose: the inputs whose windows reach `out`.
  [[nodiscard]] Box sources(const Box& out) const {
    Box box = out;
    for (int axis = kFirstSpatial; axis < rank(); ++axis) {
      const Window& w = window(axis);
      const std::int64_t size = input(0)[axis];
      box.lo[axis] = std::clamp<std::int64_t>(floor_div(out.lo[axis] + w.before - w.span(), w.stride) + 1, 0, size);
      box.hi[axis] = std::clamp(floor_div(out.hi[axis] - 1 + w.before, w.stride) + 1, box.lo[axis], size);
    }
    return box;
  }

  [[nodiscard]] static std::int64_t pixels(const Box& out) {
    std::int64_t count = out.extent(0);
    for (int axis = kFirstSpatial; axis < out.rank(); ++axis) count *= out.extent(axis);
    return count;
  }

  /// The transpose multiplies each input pixel once: this is the slice's share of them.
  [[nodiscard]] std::int64_t source_pixels(const Box& out) const {
    if (out.empty()) return 0;
    const double share = static_cast<double>(pixels(out)) / static_cast<double>(pixels(Box::whole(shape())));
    return static_cast<std::int64_t>(std::ceil(share * static_cast<double>(pixels(Box::whole(input(0))))));
  }

  [[nodiscard]] Range groups_of(const Box& out) const {
    return groups_ == 1 ? Range{0, 1} : Range{out.lo[1] / group_out_, ceil_div(out.hi[1], group_out_)};
  }
  /// The input channels summed over, counted within a group.
  [[nodiscard]] Range depth(const Slice& slice) const {
    return groups_ == 1 ? Range{slice.reduce.lo[0], slice.reduce.hi[0]} : Range{0, group_in_};
  }
  [[nodiscard]] Range channels_read(const Slice& slice) const {
    if (groups_ == 1) return depth(slice);
    const Range groups = groups_of(slice.out);
    return {groups.lo * group_in_, groups.hi * group_in_};
  }

  /// One row of depth x taps for each output channel of the slice.
  [[nodiscard]] std::vector<double> weight_rows(const Patch& w, const Slice& slice) const {
    if (!transposed_) return rows_along(w, footprint(1, slice), {});
    std::vector<double> rows;
    Dims at = Dims::filled(rank(), 0);
    const Range inner = depth(slice);
    for (std::int64_t channel = slice.out.lo[1]; channel < slice.out.hi[1]; ++channel) {
      for (std::int64_t c = inner.lo; c < inner.hi; ++c) {
        at[0] = channel / group_out_ * group_in_ + c;
        at[1] = channel % group_out_;
        const auto first = w.values.begin() + w.offset(at);
        rows.insert(rows.end(), first, first + taps());
      }
    }
    return rows;
  }

  /// Where a tap of an output pixel lies in a plane of `read`; -1 if it falls in the padding or between strides.
  [[nodiscard]] std::int64_t tap_offset(const Dims& pixel, const Dims& tap, const Box& read) const {
    std::int64_t offset = 0;
    for (int i = 0; i < pixel.size(); ++i) {
      const Window& w = window(kFirstSpatial + i);
      std::int64_t at =
          transposed_ ? pixel[i] + w.before - tap[i] * w.dilation : w.start(pixel[i]) + tap[i] * w.dilation;
      if (transposed_) {
        if (at % w.stride != 0) return -1;
        at /= w.stride;
      }
      if (at < read.lo[i] || at >= read.hi[i]) return -1;
      offset = offset * read.extent(i) + at - read.lo[i];
    }
    return offset;
  }

  /// What the panels of one task share.
  struct Operands {
    const Slice& slice;
    Box read;
    Dense x;
    std::vector<double> weights;
    std::vector<double> panel;
  };

  void accumulate(std::span<const Patch> inputs, const Slice& slice, double* sums) const {
    constexpr std::size_t kPanelPixels = 128;
    const Box read = footprint(0, slice);
    if (read.empty()) return;
    Operands operands{slice, read, {inputs[0], read}, weight_rows(inputs[1], slice), {}};
    std::vector<Dims> pixels;
    const auto flush = [&] {
      multiply_panel(operands, pixels, sums);
      sums += pixels.size();
      pixels.clear();
    };
    for_each_point(spatial(slice.out), [&](const Dims& pixel) {
      pixels.push_back(pixel);
      if (pixels.size() == kPanelPixels) flush();
    });
    if (!pixels.empty()) flush();
  }

  void multiply_panel(Operands& operands, const std::vector<Dims>& pixels, double* sums) const {
    const Box& out = operands.slice.out;
    const Box read = spatial(operands.read);
    std::vector<std::int64_t> offsets;
    for_each_point(Box::whole(kernel()), [&](const Dims& tap) {
      for (const Dims& pixel : pixels) offsets.push_back(tap_offset(pixel, tap, read));
    });
    const std::int64_t channels = depth(operands.slice).size();
    const std::int64_t k = channels * taps();
    const std::int64_t in_plane = read.elements();
    const std::int64_t out_plane = spatial(out).elements();
    const Range groups = groups_of(out);
    operands.panel.resize(k * pixels.size());
    const double* plane = operands.x.data();
    for (std::int64_t image = 0; image < out.extent(0); ++image) {
      for (std::int64_t group = groups.lo; group < groups.hi; ++group) {
        double* to = operands.panel.data();
        for (std::int64_t c = 0; c < channels; ++c, plane += in_plane) {
          for (const std::int64_t offset : offsets) *to++ = offset < 0 ? 0 : plane[offset];
        }
        const std::int64_t first = std::max(out.lo[1], group * group_out_) - out.lo[1];
        const std::int64_t last = std::min(out.hi[1], (group + 1) * group_out_) - out.lo[1];
        multiply_add(last - first, k, std::ssize(pixels), {operands.weights.data() + first * k, k},
                     {operands.panel.data(), std::ssize(pixels)}, false,
                     {sums + (image * out.extent(1) + first) * out_plane, out_plane});
      }
    }
  }

  bool transposed_;
  std::int64_t groups_;
  std::int64_t group_in_ = 0;
  std::int64_t group_out_ = 0;
};

}  // namespace

OperatorPtr make_conv(Operator::Definition definition) { return make<Conv>(std::move(definition)); }

}  // namespace hexfit::ops
