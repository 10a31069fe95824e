#include "ir/ops/values.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/ranges.h"
#include "ir/ops/primitive.h"

namespace hexfit::ops {
namespace {

Dims order_ending_in(int rank, const Dims& axes) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    if (!contains(axes, axis)) order.push_back(axis);
  }
  return joined(order, axes);
}

void copy_axes(int axis, const Dims& extents, const double* from, const Dims& from_strides, double* to,
               const Dims& to_strides) {
  const std::int64_t from_step = from_strides[axis];
  const std::int64_t to_step = to_strides[axis];
  const std::int64_t count = extents[axis];
  if (axis + 1 == extents.size()) {
    for (std::int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    copy_axes(axis + 1, extents, from + i * from_step, from_strides, to + i * to_step, to_strides);
  }
}

}  // namespace

Dims row_major_strides(const Dims& extents) {
  Dims strides = Dims::filled(extents.size(), 1);
  for (int axis = extents.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * extents[axis];
  return strides;
}

std::int64_t dot(const Dims& a, const Dims& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), std::int64_t{0});
}

void copy_strided(const Dims& extents, const double* from, const Dims& from_strides, double* to,
                  const Dims& to_strides) {
  if (extents.empty()) {
    *to = *from;
  } else if (extents.product() > 0) {
    copy_axes(0, extents, from, from_strides, to, to_strides);
  }
}

void fill_strided(const double* from, const Dims& strides, Patch& out) {
  const Dims extents = out.box.extents();
  copy_strided(extents, from, strides, out.values.data(), row_major_strides(extents));
}

void fill_broadcast(const Patch& operand, const Dims& shape, Patch& out) {
  const Dims own = row_major_strides(operand.box.extents());
  Dims strides = Dims::filled(out.box.rank() - shape.size(), 0);
  for (int axis = 0; axis < shape.size(); ++axis) strides.push_back(shape[axis] == 1 ? 0 : own[axis]);
  fill_strided(operand.values.data() + operand.offset(broadcast_footprint(shape, out.box).lo), strides, out);
}

Dense::Dense(const Patch& patch, const Box& box) : data_(patch.values.data()) {
  if (patch.box == box) return;
  copy_ = rows_along(patch, box, {});
  data_ = copy_.data();
}

std::vector<double> rows_along(const Patch& patch, const Box& box, const Dims& axes) {
  if (box.empty()) return {};
  std::vector<double> rows(box.elements());
  const Dims order = order_ending_in(box.rank(), axes);
  const Dims extents = permuted(box.extents(), order);
  copy_strided(extents, patch.values.data() + patch.offset(box.lo),
               permuted(row_major_strides(patch.box.extents()), order), rows.data(), row_major_strides(extents));
  return rows;
}

void fill_from_rows(std::span<const double> rows, const Dims& axes, Patch& out) {
  const Dims order = order_ending_in(out.box.rank(), axes);
  const Dims extents = permuted(out.box.extents(), order);
  copy_strided(extents, rows.data(), row_major_strides(extents), out.values.data(),
               permuted(row_major_strides(out.box.extents()), order));
}

std::int64_t position_of_row(const Patch& table, std::int64_t row) {
  if (table.rows.empty()) return row;
  const auto found = std::ranges::lower_bound(table.rows, row);
  if (found == table.rows.end() || *found != row) throw Bug("a task reads a row that it did not fetch");
  return found - table.rows.begin();
}

std::vector<std::int64_t> padded_rows(std::vector<std::int64_t> wanted, std::int64_t first, std::int64_t count) {
  sort_unique(wanted);
  const auto distinct = std::ssize(wanted);
  for (std::int64_t row = first; std::ssize(wanted) < count; ++row) {
    if (!std::binary_search(wanted.begin(), wanted.begin() + distinct, row)) wanted.push_back(row);
  }
  std::ranges::sort(wanted);
  return wanted;
}

}  // namespace hexfit::ops
