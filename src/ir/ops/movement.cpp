// Transpose, slice, concat, expand and pad.
#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

/// A run of a flat tensor that is a multiple of this many elements fills whole vectors.
constexpr std::int64_t kFlatRun = 32;

int innermost_axis(const Dims& shape) {
  int axis = shape.size() - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

class Transpose final : public Movement {
 public:
  explicit Transpose(Definition definition)
      : Movement(std::move(definition), 1, 1), perm_(per_axis("perm", input(0).size(), 0, 0)), inverse_(perm_) {
    for (int axis = 0; axis < perm_.size(); ++axis) require(contains(perm_, axis), "\"perm\" is no permutation");
    for (int axis = 0; axis < perm_.size(); ++axis) inverse_[static_cast<int>(perm_[axis])] = axis;
    set_domain(permuted(input(0), perm_));
  }

  Box footprint(int, const Slice& slice) const override {
    return {permuted(slice.out.lo, inverse_), permuted(slice.out.hi, inverse_)};
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    const Patch& x = inputs[0];
    fill_strided(x.values.data() + x.offset(footprint(0, slice).lo),
                 permuted(row_major_strides(x.box.extents()), perm_), out);
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override {
    return {moved(inputs[0].channel), moved(inputs[0].height), moved(inputs[0].width)};
  }

  std::optional<Dims> moved_blocks(int, const Dims& block) const override {
    if (!block.empty()) return permuted(block, perm_);
    return moved(innermost_axis(input(0))) == innermost_axis(shape()) ? std::optional(block) : std::nullopt;
  }

 private:
  [[nodiscard]] int moved(int axis) const { return axis < 0 ? -1 : static_cast<int>(inverse_[axis]); }

  Dims perm_;
  Dims inverse_;
};

class StridedSlice final : public Movement {
 public:
  explicit StridedSlice(Definition definition)
      : Movement(std::move(definition), 1, 1),
        starts_(per_axis("starts", input(0).size(), 0, -1)),
        steps_(per_axis("steps", input(0).size(), 1, -kMaxElements)) {
    set_domain(shape_attribute());
    require(shape().size() == input(0).size(), "its result has another rank");
    for (int axis = 0; axis < shape().size(); ++axis) {
      require(steps_[axis] != 0, "a step is 0");
      if (shape()[axis] <= 1) steps_[axis] = 1;
      if (shape()[axis] == 0) continue;
      const std::int64_t room = steps_[axis] > 0 ? input(0)[axis] - 1 - starts_[axis] : starts_[axis];
      require(
          starts_[axis] >= 0 && starts_[axis] < input(0)[axis] && shape()[axis] - 1 <= room / std::abs(steps_[axis]),
          "it reaches past its input");
    }
  }

  Box footprint(int, const Slice& slice) const override {
    if (slice.out.empty()) return Box::none(shape().size());
    Box box = slice.out;
    for (int axis = 0; axis < box.rank(); ++axis) {
      const std::int64_t first = starts_[axis] + slice.out.lo[axis] * steps_[axis];
      const std::int64_t last = starts_[axis] + (slice.out.hi[axis] - 1) * steps_[axis];
      box.lo[axis] = std::min(first, last);
      box.hi[axis] = std::max(first, last) + 1;
    }
    return box;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    const Patch& x = inputs[0];
    Dims first = starts_;
    Dims strides = row_major_strides(x.box.extents());
    for (int axis = 0; axis < first.size(); ++axis) {
      first[axis] += slice.out.lo[axis] * steps_[axis];
      strides[axis] *= steps_[axis];
    }
    fill_strided(x.values.data() + x.offset(first), strides, out);
  }

  std::optional<Dims> moved_blocks(int, const Dims& block) const override {
    for (int axis = 0; axis < shape().size(); ++axis) {
      if (steps_[axis] != 1 || (!block.empty() && starts_[axis] % block[axis] != 0)) return std::nullopt;
    }
    return block;
  }

 private:
  Dims starts_;
  Dims steps_;
};

class Concat final : public Movement {
 public:
  explicit Concat(Definition definition) : Movement(std::move(definition), 1, kAnyCount), axis_(axis_attribute()) {
    Dims result = input(0);
    for (int i = 0; i < input_count(); ++i) {
      require(input(i).size() == result.size(), "its parts differ in rank");
      result[axis_] = input(i)[axis_];
      require(input(i) == result, "its parts differ on an axis that is not joined");
      starts_.push_back(starts_.back() + input(i)[axis_]);
    }
    result[axis_] = starts_.back();
    set_domain(result);
  }

  Box footprint(int index, const Slice& slice) const override {
    const auto within = [&](std::int64_t at) { return std::clamp(at, starts_[index], starts_[index + 1]); };
    return with_range(slice.out, axis_, within(slice.out.lo[axis_]) - starts_[index],
                      within(slice.out.hi[axis_]) - starts_[index]);
  }

  std::ranges::iota_view<int, int> inputs_read(const Slice& slice) const override {
    const auto first = std::ranges::upper_bound(starts_, slice.out.lo[axis_]) - starts_.begin() - 1;
    const auto end = std::ranges::lower_bound(starts_, slice.out.hi[axis_]) - starts_.begin();
    const int last = std::min(static_cast<int>(end), input_count());
    return std::views::iota(std::clamp(static_cast<int>(first), 0, last), last);
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    const Dims out_strides = row_major_strides(out.box.extents());
    for (const int i : inputs_read(slice)) {
      const Box part = footprint(i, slice);
      if (part.empty()) continue;
      Dims corner = part.lo;
      corner[axis_] += starts_[i];
      copy_strided(part.extents(), inputs[i].values.data() + inputs[i].offset(part.lo),
                   row_major_strides(inputs[i].box.extents()), &out.at(corner), out_strides);
    }
  }

  std::optional<Dims> moved_blocks(int index, const Dims& block) const override {
    if (block.empty() && axis_ != innermost_axis(shape())) return block;
    const std::int64_t unit = block.empty() ? kFlatRun : block[axis_];
    const std::int64_t end = starts_[index + 1];
    const bool aligned = starts_[index] % unit == 0 && (end % unit == 0 || end == starts_.back());
    return aligned ? std::optional(block) : std::nullopt;
  }

 private:
  int axis_;
  std::vector<std::int64_t> starts_{0};
};

class Expand final : public Movement {
 public:
  explicit Expand(Definition definition) : Movement(std::move(definition), 1, 1) {
    set_domain(shape_attribute());
    if (!broadcasts_to(input(0), shape())) reject("it does not broadcast to " + to_string(shape()));
  }

  Box footprint(int, const Slice& slice) const override { return broadcast_footprint(input(0), slice.out); }

  void compute(std::span<const Patch> inputs, const Slice&, std::span<double>, Patch& out) const override {
    fill_broadcast(inputs[0], input(0), out);
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override {
    return shifted(inputs[0], shape().size() - input(0).size());
  }
};

class Pad final : public Movement {
 public:
  explicit Pad(Definition definition)
      : Movement(std::move(definition), 1, 2),
        mode_(static_cast<Mode>(choice("mode", {"constant", "reflect", "edge", "wrap"}))),
        value_(attributes().real("value", 0)),
        before_(per_axis("before", input(0).size(), 0, -kMaxElements)) {
    Dims result = per_axis("after", input(0).size(), 0, -kMaxElements);
    for (int axis = 0; axis < result.size(); ++axis) result[axis] += before_[axis] + input(0)[axis];
    set_domain(result);
    require(input_count() == 1 || input(1).product() == 1, "its value must be one number");
    require(mode_ == Mode::kConstant || input(0).product() > 0 || result.product() == 0, "it has nothing to repeat");
  }

  bool only_moves_data() const override { return mode_ != Mode::kConstant || input_count() == 2; }

  Box footprint(int index, const Slice& slice) const override {
    if (index == 1) return Box::whole(input(1));
    if (slice.out.empty()) return Box::none(shape().size());
    Box box = slice.out;
    for (int axis = 0; axis < box.rank(); ++axis) {
      std::tie(box.lo[axis], box.hi[axis]) =
          source_range(box.lo[axis] - before_[axis], box.hi[axis] - 1 - before_[axis], input(0)[axis]);
    }
    return box;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    const double value = input_count() == 2 ? inputs[1].values[0] : value_;
    double* to = out.values.data();
    for_each_point(slice.out, [&](Dims at) {
      bool inside = true;
      for (int axis = 0; axis < at.size(); ++axis) {
        at[axis] = source(at[axis] - before_[axis], input(0)[axis]);
        inside = inside && at[axis] >= 0;
      }
      *to++ = inside ? inputs[0].at(at) : value;
    });
  }

 private:
  enum class Mode : std::uint8_t { kConstant, kReflect, kEdge, kWrap };

  /// The coordinate that stands in for `at`; -1 for the constant.
  [[nodiscard]] std::int64_t source(std::int64_t at, std::int64_t size) const {
    if (at >= 0 && at < size) return at;
    if (mode_ == Mode::kConstant) return -1;
    if (mode_ == Mode::kWrap) return floor_mod(at, size);
    if (mode_ == Mode::kEdge || size == 1) return at < 0 ? 0 : size - 1;
    return size - 1 - std::abs(floor_mod(at, 2 * (size - 1)) - (size - 1));
  }

  [[nodiscard]] std::pair<std::int64_t, std::int64_t> source_range(std::int64_t first, std::int64_t last,
                                                                   std::int64_t size) const {
    if (mode_ == Mode::kConstant || (first >= 0 && last < size)) {
      return {std::clamp<std::int64_t>(first, 0, size), std::clamp<std::int64_t>(last + 1, 0, size)};
    }
    const auto passes = [&](std::int64_t phase, std::int64_t period) {
      return floor_div(last - phase, period) != floor_div(first - phase, period);
    };
    if (size == 1 || (mode_ == Mode::kWrap && passes(0, size))) return {0, size};
    const bool reflects = mode_ == Mode::kReflect;
    const std::int64_t a = source(first, size);
    const std::int64_t b = source(last, size);
    return {reflects && passes(0, 2 * (size - 1)) ? 0 : std::min(a, b),
            reflects && passes(size - 1, 2 * (size - 1)) ? size : std::max(a, b) + 1};
  }

  Mode mode_;
  double value_;
  Dims before_;
};

}  // namespace

OperatorPtr make_transpose(Operator::Definition definition) { return make<Transpose>(std::move(definition)); }
OperatorPtr make_slice(Operator::Definition definition) { return make<StridedSlice>(std::move(definition)); }
OperatorPtr make_concat(Operator::Definition definition) { return make<Concat>(std::move(definition)); }
OperatorPtr make_expand(Operator::Definition definition) { return make<Expand>(std::move(definition)); }
OperatorPtr make_pad(Operator::Definition definition) { return make<Pad>(std::move(definition)); }

}  // namespace hexfit::ops
