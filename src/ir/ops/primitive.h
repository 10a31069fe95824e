// What the implementations of operators share: validation of a definition, and the common rules for axis roles.
#pragma once

#include <string_view>

#include "base/ranges.h"
#include "ir/ops/operator.h"

namespace hexfit::ops {

/// Definitions come from files, so every accessor here throws BadInput, naming the operator and its shapes.
class Primitive : public Operator {
 protected:
  Primitive(Definition definition, int least_inputs, int most_inputs);

  [[noreturn]] void reject(std::string_view cause) const;
  void require(bool holds, std::string_view cause) const {
    if (!holds) reject(cause);
  }
  /// Keeps `elements * each`, a count of operations, far from overflow.
  void require_countable(std::int64_t elements, std::int64_t each) const;

  [[nodiscard]] bool flag(std::string_view name) const { return attributes().integer(name, 0) != 0; }
  /// An integer in `[least, kMaxElements]`.
  [[nodiscard]] std::int64_t bounded(std::string_view name, std::int64_t otherwise, std::int64_t least) const;
  /// `count` such integers.
  [[nodiscard]] Dims per_axis(std::string_view name, int count, std::int64_t otherwise, std::int64_t least) const;
  [[nodiscard]] Dims shape_attribute(std::string_view name = "shape") const;
  /// Of the first input.
  [[nodiscard]] int axis_attribute() const;
  [[nodiscard]] Dims axes_attribute() const;
  /// The position of a string attribute among `options`; the first is the default.
  [[nodiscard]] int choice(std::string_view name, std::initializer_list<std::string_view> options) const;
  /// The row of a table that the attribute "function" names.
  template <typename Table>
  [[nodiscard]] const typename Table::value_type& function_in(const Table& table) const {
    if (const auto* row = find_by(table, attributes().text("function"), &Table::value_type::name)) return *row;
    reject_value("function");
  }
  [[nodiscard]] Dims broadcast(const Dims& a, const Dims& b) const;
  /// An index read from a tensor, with a negative one counted from the end.
  [[nodiscard]] std::int64_t checked_index(double value, std::int64_t size) const;

 private:
  [[noreturn]] void reject_value(std::string_view name) const;
};

inline constexpr int kAnyCount = 1 << 20;

template <typename Class>
OperatorPtr make(Operator::Definition definition) {
  return OperatorPtr(static_cast<const Operator*>(new Class(std::move(definition))));
}

[[nodiscard]] inline Work vector_work(VectorClass kind, std::int64_t count) {
  Work work;
  work[kind] = count;
  return work;
}

[[nodiscard]] bool broadcasts_to(const Dims& from, const Dims& to);

/// What `out` reads of an operand of this shape that is broadcast to it, aligned from the right.
[[nodiscard]] inline Box broadcast_footprint(const Dims& shape, const Box& out) {
  Box box{shape, shape};
  const int skipped = out.rank() - shape.size();
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool repeated = shape[axis] == 1;
    box.lo[axis] = repeated ? 0 : out.lo[axis + skipped];
    box.hi[axis] = repeated ? 1 : out.hi[axis + skipped];
  }
  return box;
}

[[nodiscard]] inline Box with_range(Box box, int axis, std::int64_t lo, std::int64_t hi) {
  box.lo[axis] = lo;
  box.hi[axis] = hi;
  return box;
}

/// For any signs of `a`; `b` is positive.
[[nodiscard]] inline std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
[[nodiscard]] inline std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a - floor_div(a, b) * b; }

/// Channels second, height and width last.
[[nodiscard]] AxisRoles image_roles(int rank);
/// This channel axis, and the largest other axis as both height and width.
[[nodiscard]] AxisRoles token_roles(const Dims& shape, int channel);
/// Channels last; height and width follow the left operand if its channels are last too.
[[nodiscard]] AxisRoles matrix_roles(const Dims& shape, const Dims& left, const AxisRoles& left_roles);
/// The same roles after `count` axes are put in front.
[[nodiscard]] AxisRoles shifted(AxisRoles roles, int count);

/// The family of operators that only move data.
class Movement : public Primitive {
 public:
  bool only_moves_data() const override { return true; }
  Work work(const Slice& slice) const final { return vector_work(VectorClass::kRearrange, slice.out.elements()); }

 protected:
  using Primitive::Primitive;
};

}  // namespace hexfit::ops
