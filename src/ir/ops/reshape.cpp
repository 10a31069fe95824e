// Reshape. An axis is a digit of the row-major index: it covers the place values from its stride to stride x size.
#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

class Reshape final : public Movement {
 public:
  explicit Reshape(Definition definition) : Movement(std::move(definition), 1, 1) {
    set_domain(shape_attribute());
    if (shape().product() != input(0).product()) reject("it cannot take the shape " + to_string(shape()));
    in_strides_ = row_major_strides(input(0));
    out_strides_ = row_major_strides(shape());
    if (shape().product() == 0) return;
    for (int axis = 0; axis < input(0).size(); ++axis) deciders_[axis] = deciders_of(axis);
  }

  Box footprint(int, const Slice& slice) const override {
    const Dims& sizes = input(0);
    if (slice.out.empty()) return Box::none(sizes.size());
    Box box{sizes, sizes};
    for (int axis = 0; axis < sizes.size(); ++axis) {
      const Deciders& from = deciders_[axis];
      if (from.same) {
        box.lo[axis] = slice.out.lo[from.first];
        box.hi[axis] = slice.out.hi[from.first];
        continue;
      }
      box.lo[axis] = 0;
      if (sizes[axis] == 1) continue;
      std::int64_t first = 0;
      std::int64_t last = 0;
      for (int out = from.first; out < from.last; ++out) {
        first += slice.out.lo[out] * out_strides_[out];
        last += (slice.out.hi[out] - 1) * out_strides_[out];
      }
      first /= in_strides_[axis];
      const std::int64_t count = last / in_strides_[axis] - first + 1;
      first %= sizes[axis];
      if (first + count > sizes[axis]) continue;  // The range wraps around, so it holds both ends.
      box.lo[axis] = first;
      box.hi[axis] = first + count;
    }
    return box;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    const Patch& x = inputs[0];
    if (x.values.size() == out.values.size()) {
      out.values = x.values;
      return;
    }
    if (input(0).product() == 1 || shape().empty()) {
      out.values[0] = x.values[0];
      return;
    }
    const int inner = shape().size() - 1;
    double* to = out.values.data();
    for_each_point(with_range(slice.out, inner, slice.out.lo[inner], slice.out.lo[inner] + 1), [&](const Dims& row) {
      std::int64_t flat = dot(row, out_strides_);
      for (const std::int64_t end = flat + slice.out.extent(inner); flat < end;) {
        Dims at = input(0);
        for (int axis = 0; axis < at.size(); ++axis) at[axis] = flat / in_strides_[axis] % input(0)[axis];
        const std::int64_t run = std::min(end - flat, input(0).back() - at.back());
        to = std::copy_n(x.values.data() + x.offset(at), run, to);
        flat += run;
      }
    });
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override {
    const AxisRoles& from = inputs[0];
    AxisRoles to{holder_of(from.channel), holder_of(from.height), holder_of(from.width)};
    if (to.channel < 0) return {};
    for (const auto& [before, after] : {std::pair{from.height, &to.height}, std::pair{from.width, &to.width}}) {
      if (*after != to.channel) continue;
      if (before > from.channel && input(0)[before] > 1) return {};  // The channels are no longer side by side.
      *after = -1;
    }
    if (to.height < 0 && to.width < 0) return token_roles(shape(), to.channel);
    if (to.height < 0) to.height = to.width;
    if (to.width < 0) to.width = to.height;
    return to;
  }

  std::optional<Dims> moved_blocks(int, const Dims& block) const override {
    Dims moved = Dims::filled(block.empty() ? 0 : shape().size(), 1);
    for (int axis = 0; axis < block.size(); ++axis) {
      if (block[axis] == 1 || input(0)[axis] == 1) continue;
      const int out = holder_of(axis);
      if (out < 0) return std::nullopt;
      const std::int64_t stride = in_strides_[axis];
      const std::int64_t span = out_strides_[out] * shape()[out];
      if (stride % out_strides_[out] != 0 || span % stride != 0) return std::nullopt;
      const bool whole = input(0)[axis] % block[axis] == 0 && span / stride % block[axis] == 0;
      if (!whole && !deciders_[axis].same) return std::nullopt;
      // Where axes merge, a block of the outer one spans whole blocks of the inner ones.
      moved[out] = std::max(moved[out], stride / out_strides_[out] * block[axis]);
    }
    return moved;
  }

 private:
  /// The output axes `[first, last)` that decide the coordinate on one input axis.
  struct Deciders {
    int first = 0;
    int last = 0;
    bool same = false;  ///< There is one, and it is that axis unchanged.
  };

  [[nodiscard]] Deciders deciders_of(int axis) const {
    const std::int64_t stride = in_strides_[axis];
    Deciders from{0, shape().size()};
    while (from.first < from.last && out_strides_[from.first] % (stride * input(0)[axis]) == 0) ++from.first;
    while (from.first < from.last && stride % (out_strides_[from.last - 1] * shape()[from.last - 1]) == 0) --from.last;
    from.same =
        from.last == from.first + 1 && out_strides_[from.first] == stride && shape()[from.first] == input(0)[axis];
    return from;
  }

  /// The output axis that holds the innermost part of an input axis, or -1.
  [[nodiscard]] int holder_of(int axis) const {
    if (axis < 0) return -1;
    const std::int64_t stride = in_strides_[axis];
    for (int out = shape().size() - 1; out >= 0; --out) {
      const bool holds = input(0)[axis] == 1 ? shape()[out] == 1 && out_strides_[out] == stride
                                             : out_strides_[out] <= stride && stride < out_strides_[out] * shape()[out];
      if (holds) return out;
    }
    return -1;
  }

  Dims in_strides_;
  Dims out_strides_;
  std::array<Deciders, kMaxRank> deciders_{};
};

}  // namespace

OperatorPtr make_reshape(Operator::Definition definition) { return make<Reshape>(std::move(definition)); }

}  // namespace hexfit::ops
