// Gathers and scatters: elements moved by indices that are known only at run time.
#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

/// Input 0 is the data and input 1 the indices.
class Indexing : public Primitive {
 public:
  Work work(const Slice& slice) const override { return vector_work(VectorClass::kRearrange, slice.out.elements()); }

 protected:
  using Primitive::Primitive;

  [[nodiscard]] int rank() const { return input(0).size(); }

  void require_aligned_indices(int axis) const {
    require(input(1).size() == rank(), "its data and indices differ in rank");
    for (int other = 0; other < rank(); ++other) {
      require(other == axis || input(1)[other] <= input(0)[other], "its indices are larger than its data");
    }
  }

  /// The length of the tuples on the last axis of the indices, which address the axes from `first` on.
  [[nodiscard]] int tuple_length(std::int64_t first) const {
    require(input(1).size() > first && input(1).back() > 0 && input(1).back() <= rank() - first,
            "its index tuples do not fit its data");
    return static_cast<int>(input(1).back());
  }

  /// The coordinates of the data that `at` stands for: its `first` leading axes, the tuple that its axes before the
  /// indices' last one choose, and its other axes.
  [[nodiscard]] Dims addressed(const Patch& indices, const Dims& at, int first) const {
    const int leading = input(1).size() - 1;
    const double* tuple = indices.values.data() + indices.offset(joined(at.sub(0, leading), {0}));
    Dims point = at.sub(0, first);
    for (int i = 0; i < input(1).back(); ++i) point.push_back(checked_index(tuple[i], input(0)[first + i]));
    return joined(point, at.sub(leading));
  }
};

class Gather final : public Indexing {
 public:
  explicit Gather(Definition definition) : Indexing(std::move(definition), 2, 2), axis_(axis_attribute()) {
    set_domain(joined(joined(input(0).sub(0, axis_), input(1)), input(0).sub(axis_ + 1, rank())), {input(0)[axis_]});
  }

  Box footprint(int index, const Slice& slice) const override {
    const Box& out = slice.out;
    if (index == 1) return out.sub(axis_, after());
    Box box = out.sub(0, axis_);  // Built in place: the search calls this very often.
    const auto append = [&](const Box& from, int axis) {
      box.lo.push_back(from.lo[axis]);
      box.hi.push_back(from.hi[axis]);
    };
    append(slice.reduce, 0);
    for (int axis = after(); axis < out.rank(); ++axis) append(out, axis);
    return box;
  }

  /// Whole rows move as runs; only a gather along the last axis moves elements one by one.
  Work work(const Slice& slice) const override {
    return vector_work(axis_ + 1 < rank() ? VectorClass::kRowCopy : VectorClass::kRearrange, slice.out.elements());
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const override {
    const Patch& table = inputs[0];
    const Box read = footprint(0, slice);
    const Dims extents = with_range(read, axis_, 0, 1).extents();
    const std::int64_t inner = extents.sub(axis_, rank()).product();
    Dims strides = row_major_strides(with_range(read, axis_, 0, footprint(1, slice).elements()).extents());
    double* to = state.data();
    for_each_point(footprint(1, slice), [&](const Dims& at) {
      const std::int64_t row = checked_index(inputs[1].at(at), input(0)[axis_]);
      if (row >= read.lo[axis_] && row < read.hi[axis_]) {
        Dims corner = read.lo;
        corner[axis_] = position_of_row(table, row);
        copy_strided(extents, table.values.data() + table.offset(corner), row_major_strides(table.box.extents()), to,
                     strides);
      }
      to += inner;
    });
    if (ends_chain(slice)) std::copy_n(state.begin(), out.values.size(), out.values.begin());
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override {
    if (inputs[0].channel < 0) {
      const bool embedding = axis_ + 1 < rank() && shape().size() > 1;
      return embedding ? token_roles(shape(), shape().size() - 1) : AxisRoles{};
    }
    const auto moved = [&](int axis) {
      return axis < axis_ ? axis : axis == axis_ && input(1).empty() ? -1 : axis + input(1).size() - 1;
    };
    const AxisRoles to{moved(inputs[0].channel), moved(inputs[0].height), moved(inputs[0].width)};
    if (to.channel < 0) return {};
    return to.height < 0 || to.width < 0 ? token_roles(shape(), to.channel) : to;
  }

  std::optional<IndexedOperand> indexed() const override { return IndexedOperand{0, axis_}; }
  std::int64_t row_count(const Slice& slice) const override {
    return std::min(footprint(1, slice).elements(), slice.reduce.extent(0));
  }
  std::vector<std::int64_t> rows(std::span<const Patch> inputs, const Slice& slice) const override {
    std::vector<std::int64_t> wanted;
    for_each_point(footprint(1, slice), [&](const Dims& at) {
      const std::int64_t row = checked_index(inputs[1].at(at), input(0)[axis_]);
      if (row >= slice.reduce.lo[0] && row < slice.reduce.hi[0]) wanted.push_back(row);
    });
    return padded_rows(std::move(wanted), slice.reduce.lo[0], row_count(slice));
  }

 private:
  /// The first output axis after those of the indices.
  [[nodiscard]] int after() const { return axis_ + input(1).size(); }

  int axis_;
};

class GatherElements final : public Indexing {
 public:
  explicit GatherElements(Definition definition) : Indexing(std::move(definition), 2, 2), axis_(axis_attribute()) {
    require_aligned_indices(axis_);
    set_domain(input(1));
  }

  Box footprint(int index, const Slice& slice) const override {
    return index == 1 ? slice.out : with_range(slice.out, axis_, 0, input(0)[axis_]);
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    double* to = out.values.data();
    for_each_point(slice.out, [&](Dims at) {
      at[axis_] = checked_index(inputs[1].at(at), input(0)[axis_]);
      *to++ = inputs[0].at(at);
    });
  }

 private:
  int axis_;
};

class GatherNd final : public Indexing {
 public:
  explicit GatherNd(Definition definition) : Indexing(std::move(definition), 2, 2) {
    const std::int64_t batches = bounded("batch_dims", 0, 0);
    length_ = tuple_length(batches);
    batches_ = static_cast<int>(batches);
    require(input(0).sub(0, batches_) == input(1).sub(0, batches_), "its data and indices differ in their batches");
    set_domain(joined(input(1).sub(0, input(1).size() - 1), input(0).sub(batches_ + length_, rank())));
  }

  Box footprint(int index, const Slice& slice) const override {
    const Box& out = slice.out;
    const int leading = input(1).size() - 1;
    if (index == 1) return box_product(out.sub(0, leading), Box::whole({length_}));
    const Box addressed_axes = Box::whole(input(0).sub(batches_, batches_ + length_));
    return box_product(box_product(out.sub(0, batches_), addressed_axes), out.sub(leading, out.rank()));
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    double* to = out.values.data();
    for_each_point(slice.out, [&](const Dims& at) { *to++ = inputs[0].at(addressed(inputs[1], at, batches_)); });
  }

 private:
  int batches_ = 0;
  int length_ = 0;
};

/// A task copies its box of the data, and applies those of the updates that fall in it.
class Scatter : public Indexing {
 public:
  Work work(const Slice& slice) const final {
    Work work = vector_work(VectorClass::kRearrange, footprint(2, slice).elements());
    work[VectorClass::kSimple] = slice.out.elements();
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const final {
    out.values = rows_along(inputs[0], slice.out, {});
    for_each_point(footprint(2, slice), [&](const Dims& at) {
      const Dims point = destination(inputs[1], at);
      for (int axis = 0; axis < rank(); ++axis) {
        if (point[axis] < slice.out.lo[axis] || point[axis] >= slice.out.hi[axis]) return;
      }
      out.at(point) = combined(out.at(point), inputs[2].at(at));
    });
  }

 protected:
  explicit Scatter(Definition definition)
      : Indexing(std::move(definition), 3, 3),
        combine_(static_cast<Combine>(choice("reduction", {"none", "add", "mul", "max", "min"}))) {
    set_domain(input(0));
  }

  [[nodiscard]] virtual Dims destination(const Patch& indices, const Dims& update) const = 0;

 private:
  enum class Combine : std::uint8_t { kReplace, kAdd, kMultiply, kMax, kMin };

  [[nodiscard]] double combined(double old, double update) const {
    if (combine_ == Combine::kReplace) return update;
    if (combine_ == Combine::kAdd) return old + update;
    if (combine_ == Combine::kMultiply) return old * update;
    return combine_ == Combine::kMax ? std::max(old, update) : std::min(old, update);
  }

  Combine combine_;
};

class ScatterElements final : public Scatter {
 public:
  explicit ScatterElements(Definition definition) : Scatter(std::move(definition)), axis_(axis_attribute()) {
    require_aligned_indices(axis_);
    require(input(2) == input(1), "its indices and updates differ in shape");
  }

  Box footprint(int index, const Slice& slice) const override {
    if (index == 0) return slice.out;
    return intersection(with_range(slice.out, axis_, 0, input(1)[axis_]), Box::whole(input(1)));
  }

 private:
  Dims destination(const Patch& indices, const Dims& update) const override {
    Dims point = update;
    point[axis_] = checked_index(indices.at(update), input(0)[axis_]);
    return point;
  }

  int axis_;
};

class ScatterNd final : public Scatter {
 public:
  explicit ScatterNd(Definition definition) : Scatter(std::move(definition)), length_(tuple_length(0)) {
    require(input(2) == joined(input(1).sub(0, input(1).size() - 1), input(0).sub(length_, rank())),
            "its updates do not match its indices");
  }

  Box footprint(int index, const Slice& slice) const override {
    if (index == 0) return slice.out;
    if (index == 1) return Box::whole(input(1));
    return box_product(Box::whole(input(1).sub(0, input(1).size() - 1)), slice.out.sub(length_, rank()));
  }

 private:
  Dims destination(const Patch& indices, const Dims& update) const override { return addressed(indices, update, 0); }

  int length_;
};

}  // namespace

OperatorPtr make_gather(Operator::Definition definition) { return make<Gather>(std::move(definition)); }
OperatorPtr make_gather_elements(Operator::Definition definition) {
  return make<GatherElements>(std::move(definition));
}
OperatorPtr make_gather_nd(Operator::Definition definition) { return make<GatherNd>(std::move(definition)); }
OperatorPtr make_scatter_elements(Operator::Definition definition) {
  return make<ScatterElements>(std::move(definition));
}
OperatorPtr make_scatter_nd(Operator::Definition definition) { return make<ScatterNd>(std::move(definition)); }

}  // namespace hexfit::ops
