// What --html writes: one file, with nothing to fetch. docs/report.md describes it.
#pragma once

#include <string>
#include <vector>

#include "app/answer/answer.h"
#include "app/report/chart.h"

namespace hexfit {

struct Optimized;

// In each, `screen` is the command's terminal text, which the page holds as it is.

/// The report: the verdict, and linked pictures of the forecast's plan and of hexfit's own.
[[nodiscard]] std::string answer_page(const Answer& answer, const std::string& screen);

/// The same, with the original beside the result.
[[nodiscard]] std::string optimized_page(const Optimized& result, const std::string& screen);

/// A screen and its line charts, with no scripts.
[[nodiscard]] std::string chart_page(const std::string& title, const std::string& screen,
                                     const std::vector<Chart>& charts);

}  // namespace hexfit
