// Line charts as SVG.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hexfit {

struct ChartLine {
  std::string name;
  std::vector<std::optional<double>> values;  ///< Evenly spaced; a missing value leaves a gap.
};

struct Chart {
  std::string title;
  std::string x_title;
  std::vector<std::string> x_labels;  ///< Spread evenly from the first value to the last.
  std::vector<ChartLine> lines;
};

/// The charts one above another, as one picture that stands alone or inside a page. The y axes start at zero.
[[nodiscard]] std::string charts_svg(const std::vector<Chart>& charts);

}  // namespace hexfit
