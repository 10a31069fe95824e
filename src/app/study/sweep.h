// The points of a sweep: every combination of the options that were given as lists.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "app/answer/request.h"

namespace hexfit {

struct SweepAxis {
  std::string title;  ///< "vtcm", or a dimension's name.
  Settings settings;
  std::vector<std::string> labels;
  std::vector<std::int64_t> sizes;  ///< Empty unless its values are sizes.
};

struct SweepGrid {
  Settings fixed;
  /// The last varies fastest, and is the one that a chart runs along: the budget if that is swept.
  std::vector<SweepAxis> axes;

  [[nodiscard]] std::size_t points() const;
  /// For each axis, which of its values a point has.
  [[nodiscard]] std::vector<std::size_t> position(std::size_t point) const;
  /// All that `plan` needs to give that point.
  [[nodiscard]] Settings settings(std::size_t point) const;
  /// The points along the last axis are one series. Its name is their values on the other axes.
  [[nodiscard]] std::size_t series_length() const { return axes.back().labels.size(); }
  [[nodiscard]] std::string series_name(std::size_t point) const;
};

/// With no list and no budget, it sweeps the budget. Throws BadInput for a senseless value or too many points.
[[nodiscard]] SweepGrid parse_sweep(const Settings& settings);

/// Where a series starts to spill, along its sizes: the index of the largest budget, or of the least other size, that
/// spills. `spills` has nothing for a point that failed.
[[nodiscard]] std::optional<std::size_t> spill_onset(const SweepAxis& axis,
                                                     const std::vector<std::optional<bool>>& spills);

}  // namespace hexfit
