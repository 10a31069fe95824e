#include "base/dims.h"

#include <fmt/format.h>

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

std::string to_string(const Dims& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += fmt::format("{}{}", text.empty() ? "" : "x", size);
  return shape.empty() ? "scalar" : text;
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
