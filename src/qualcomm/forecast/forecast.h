// What to expect from Qualcomm's compiler, whose plan is the one that a device runs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "passes/simplify.h"
#include "qualcomm/forecast/basis.h"
#include "timing/estimate.h"
#include "timing/input.h"

namespace hexfit {

/// In the vendor's accounting, where the totals are more than the sums of their parts.
struct VendorTraffic {
  std::int64_t spill = 0;
  std::int64_t fill = 0;
  std::int64_t read_total = 0;
  std::int64_t write_total = 0;

  [[nodiscard]] std::int64_t spilled() const { return spill + fill; }
  [[nodiscard]] std::int64_t total() const { return read_total + write_total; }
};

/// For one budget. `plan` is a real plan of ours; the other figures are that plan's times fitted factors.
struct Forecast {
  int level = 0;
  Plan plan;
  bool under_policy = true;  ///< False if some operator had no tile in the share of VTCM that the vendor uses.
  ForecastBasis basis;
  double spill_scale = 1;    ///< `traffic.spilled()` over the plan's own spills and fills.
  TimingInput timing_input;  ///< Of the plan, with its spills and fills at that scale.
  Estimate estimate;
  VendorTraffic traffic;
  std::int64_t spill_buffer_bytes = 0;
  std::int64_t spilled_low = 0;  ///< The range that held spill + fill for 80% of the compiles measured.
  std::int64_t spilled_high = 0;
  std::vector<std::string> notes;  ///< Where it rests on less than usual, a sentence each.

  [[nodiscard]] bool fits() const { return traffic.spill == 0; }
};

/// What the budget changes.
struct Outlook {
  std::optional<Forecast> unconfigured;  ///< With the vendor's default budget, if that is another.
  /// The least whole number of MiB expected to fit; nothing if neither the chip's VTCM nor the budget does.
  std::optional<std::int64_t> smallest_fit_bytes;
  bool borderline = false;  ///< The verdict turns on a small change of the budget.
};

struct ForecastOptions {
  SimplifyOptions simplify;
  PrecisionOptions precision;
  Policy ours;  ///< The last resort: if our own plan can be made under it, so can the forecast.
  int level = 0;
  bool outlook = false;  ///< Takes a few more plans.
};

struct Forecasts {
  Forecast at_budget;
  Outlook outlook;  ///< Empty unless it was asked for.
};

/// The only way to a forecast. It takes the model as imported, since it picks its own passes.
[[nodiscard]] Planned<Forecasts> forecast(const Model& imported, const Machine& machine,
                                          const ForecastOptions& options);

}  // namespace hexfit
