// The values of a box of a tensor, for reference kernels and folding.
#pragma once

#include <cstdint>
#include <vector>

#include "base/dims.h"

namespace hexfit {

/// Dense and row-major over `box`, addressed by the whole tensor's coordinates. Every type is held as a double, so
/// integers are exact up to 2^53; a quantised tensor is held as the real values that its codes stand for.
struct Patch {
  Box box;
  std::vector<double> values;
  /// For a table read by run-time index (`Operator::indexed`): the rows that were fetched. The indexed axis of
  /// `box` is then `[0, rows.size())`, and position `i` on it holds row `rows[i]`. Otherwise empty.
  std::vector<std::int64_t> rows;

  [[nodiscard]] static Patch filled(const Box& box, double value) {
    return {box, std::vector<double>(box.elements(), value), {}};
  }
  [[nodiscard]] std::int64_t offset(const Dims& at) const {
    std::int64_t index = 0;
    for (int axis = 0; axis < at.size(); ++axis) index = index * box.extent(axis) + (at[axis] - box.lo[axis]);
    return index;
  }
  [[nodiscard]] double at(const Dims& point) const { return values[offset(point)]; }
  double& at(const Dims& point) { return values[offset(point)]; }
};

}  // namespace hexfit
