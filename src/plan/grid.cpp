// The cells of a Grid, which plan.h declares.
#include <algorithm>
#include <numeric>

#include "plan/plan.h"

namespace hexfit {

Grid Grid::whole(const Dims& shape) {
  Grid grid;
  grid.cuts.reserve(shape.size());
  for (const std::int64_t extent : shape) grid.cuts.push_back({0, extent});
  return grid;
}

std::int64_t Grid::cells() const {
  std::int64_t count = 1;
  for (const auto& axis : cuts) count *= static_cast<std::int64_t>(axis.size()) - 1;
  return count;
}

Box Grid::box(std::int64_t cell) const {
  const int rank = static_cast<int>(cuts.size());
  Box result{Dims::filled(rank, 0), Dims::filled(rank, 0)};
  auto outer = static_cast<std::uint32_t>(cell);  // Cells are numbered in 32 bits, which divide quicker.
  for (int axis = rank - 1; axis >= 0; --axis) {
    const auto parts = static_cast<std::uint32_t>(cuts[axis].size() - 1);
    std::uint32_t part = 0;
    if (parts > 1) {
      part = outer % parts;
      outer /= parts;
    }
    result.lo[axis] = cuts[axis][part];
    result.hi[axis] = cuts[axis][part + 1];
  }
  return result;
}

void Grid::touched(const Box& box, std::vector<std::int32_t>& cells) const {
  if (box.empty()) return;
  // Axis by axis, each cell found so far becomes a run of cells. Backwards, so that this can be done in place.
  const std::size_t start = cells.size();
  cells.push_back(0);
  for (int axis = 0; axis < box.rank(); ++axis) {
    const auto& points = cuts[axis];
    const std::int64_t parts = std::ssize(points) - 1;
    if (parts == 1) continue;
    const auto first = std::upper_bound(points.begin(), points.end(), box.lo[axis]) - 1;
    const std::size_t run = std::lower_bound(first, points.end(), box.hi[axis]) - first;
    const std::size_t found = cells.size() - start;
    cells.resize(start + found * run);
    for (std::size_t i = found; i-- > 0;) {
      const auto cell = static_cast<std::int32_t>(cells[start + i] * parts + (first - points.begin()));
      std::iota(&cells[start + i * run], &cells[start + i * run] + run, cell);
    }
  }
}

}  // namespace hexfit
