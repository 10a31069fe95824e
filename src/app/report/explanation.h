// Why a plan spills, in the model's own names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/answer/answer.h"
#include "app/report/terminal.h"
#include "base/json.h"

namespace hexfit {

/// A sentence or two, and the table under them, whose first row holds the titles.
struct ReportSection {
  std::string lead;
  Rows rows;
  std::string alignment;
};

struct Explanation {
  std::vector<ReportSection> sections;
  Json json;
};

/// Of the plan behind the forecast, or of ours if the request judges that. Tables stop at `most_rows`; the JSON is
/// whole.
[[nodiscard]] Explanation explain(const Answer& answer, const std::optional<std::string>& layer, std::size_t most_rows);

}  // namespace hexfit
