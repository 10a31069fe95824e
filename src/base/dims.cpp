#include "base/dims.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"

namespace hexfit {

void Dims::throw_rank_limit() {
  throw BadInput(fmt::format("a tensor has more axes than the limit of {}", kMaxRank), "merge axes before export");
}

std::int64_t checked_elements(const Dims& shape) {
  std::int64_t total = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) throw BadInput(fmt::format("the shape {} has a negative dimension", to_string(shape)));
    if (size > kMaxElements / total) {
      throw BadInput(fmt::format("a tensor of shape {} is past the limit of 2^40 elements", to_string(shape)),
                     "bind smaller dimensions");
    }
    total *= std::max<std::int64_t>(size, 1);
  }
  return shape.product();
}

std::string to_string(const Dims& shape) { return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x")); }

Dims joined(Dims front, const Dims& back) {
  for (const std::int64_t value : back) front.push_back(value);
  return front;
}

Dims permuted(const Dims& dims, const Dims& order) {
  Dims result = order;
  for (std::int64_t& each : result) each = dims[static_cast<int>(each)];
  return result;
}

Dims padded_to_rank(const Dims& shape, int rank) { return joined(Dims::filled(rank - shape.size(), 1), shape); }

Dims axis_range(int first, int last) {
  Dims axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Dims swap_last_two(int rank) {
  return rank < 2 ? axis_range(0, rank) : joined(axis_range(0, rank - 2), {rank - 1, rank - 2});
}

std::optional<Dims> broadcast_shape(const Dims& a, const Dims& b) {
  Dims result = padded_to_rank(a, b.size());
  const Dims other = padded_to_rank(b, a.size());
  for (int axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis]) return std::nullopt;
  }
  return result;
}

Box intersection(const Box& a, const Box& b) {
  if (a.rank() != b.rank()) return Box::none(a.rank());
  Box both = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    both.lo[axis] = std::max(a.lo[axis], b.lo[axis]);
    both.hi[axis] = std::max(both.lo[axis], std::min(a.hi[axis], b.hi[axis]));
  }
  return both;
}

Box hull(const Box& a, const Box& b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  Box either = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    either.lo[axis] = std::min(a.lo[axis], b.lo[axis]);
    either.hi[axis] = std::max(a.hi[axis], b.hi[axis]);
  }
  return either;
}

}  // namespace hexfit
