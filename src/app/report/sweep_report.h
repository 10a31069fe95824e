// A sweep as a table, CSV, charts and JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/report/chart.h"
#include "app/study/sweep.h"
#include "app/study/variants.h"
#include "base/json.h"

namespace hexfit {

struct SweepPoint {
  std::optional<Judged> figures;  ///< Nothing if it failed.
  Json plan;                      ///< As `plan --json`.
  std::string top_layer;          ///< The layer that spills most.
  std::vector<Warning> missing;
  std::string error;
};

/// What any of them leaves out, once for each node and cause.
[[nodiscard]] std::vector<Warning> missing_in(const std::vector<SweepPoint>& points);

[[nodiscard]] std::string sweep_text(const SweepGrid& sweep, const std::vector<SweepPoint>& points, bool of_forecast);
[[nodiscard]] std::string sweep_csv(const SweepGrid& sweep, const std::vector<SweepPoint>& points);
[[nodiscard]] std::vector<Chart> sweep_charts(const SweepGrid& sweep, const std::vector<SweepPoint>& points);
[[nodiscard]] Json sweep_json(const SweepGrid& sweep, const std::vector<SweepPoint>& points);

}  // namespace hexfit
