// Where the time goes: the slowest layers, and the sum for each type of operator.
#pragma once

#include <string>
#include <string_view>

#include "app/report/terminal.h"
#include "base/json.h"
#include "timing/estimate.h"

namespace hexfit {

[[nodiscard]] Json time_json(const Estimate& estimate);

/// What takes the largest part: "matrix unit", or "waiting for main memory".
[[nodiscard]] std::string_view bound_phrase(const TimeShares& time);

/// Tables under a row of titles, for `table` with `kTimeAlignment`.
[[nodiscard]] Rows slowest_layer_rows(const Estimate& estimate, std::size_t most);
[[nodiscard]] Rows operator_rows(const Estimate& estimate);
inline constexpr const char* kTimeAlignment = "rr";

/// The layers and the operator types whose time differs most.
struct TimeChanges {
  std::string text;
  Json json;
};
[[nodiscard]] TimeChanges time_changes(const Estimate& a, const Estimate& b);

}  // namespace hexfit
