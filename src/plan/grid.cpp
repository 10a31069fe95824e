#include <algorithm>

#include "plan/plan.h"

namespace hexfit {

Grid Grid::whole(const Dims& shape) {
  Grid grid;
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
  for (int axis = rank - 1; axis >= 0; --axis) {
    const auto parts = static_cast<std::int64_t>(cuts[axis].size()) - 1;
    const std::int64_t part = parts == 1 ? 0 : cell % parts;
    result.lo[axis] = cuts[axis][part];
    result.hi[axis] = cuts[axis][part + 1];
    if (parts != 1) cell /= parts;
  }
  return result;
}

void Grid::touched(const Box& box, std::vector<std::int32_t>& cells) const {
  if (box.empty()) return;
  Box parts = box;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const auto& points = cuts[axis];
    parts.lo[axis] = std::upper_bound(points.begin(), points.end(), box.lo[axis]) - points.begin() - 1;
    parts.hi[axis] = std::lower_bound(points.begin(), points.end(), box.hi[axis]) - points.begin();
  }
  for_each_point(parts, [&](const Dims& part) {
    std::int64_t cell = 0;
    for (int axis = 0; axis < part.size(); ++axis) {
      cell = cell * (static_cast<std::int64_t>(cuts[axis].size()) - 1) + part[axis];
    }
    cells.push_back(static_cast<std::int32_t>(cell));
  });
}

}  // namespace hexfit
