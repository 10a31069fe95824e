// One HTML file with no scripts and nothing to fetch.
#pragma once

#include <string>

#include "app/answer/answer.h"
#include "app/report/chart.h"
#include "app/report/explanation.h"

namespace hexfit {

/// `summary` is terminal text, shown as it is.
[[nodiscard]] std::string html_page(const std::string& title, const std::string& summary,
                                    const std::vector<Chart>& charts, const std::vector<ReportSection>& sections);

/// The first screen, VTCM over time, and the explanation.
[[nodiscard]] std::string answer_page(const Answer& answer);

}  // namespace hexfit
