// What to expect from Qualcomm's compiler, whose plan is the one that a device runs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "planner/planner.h"
#include "timing/agenda.h"
#include "timing/estimate.h"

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

/// A plan's traffic, sorted as the vendor's totals sort it, before any fitted factor.
struct ForecastBasis {
  std::int64_t spill = 0;  ///< Without tables that are read by index: those live in DDR, and are not called spills.
  std::int64_t fill = 0;
  /// Summed over kernels: the part of its result by which the tensors then waiting to be read exceed the working
  /// share of VTCM. It sees the pressure that a plan's fusion hides and the vendor's often does not.
  std::int64_t overflow = 0;
  std::int64_t weights = 0;
  std::int64_t depthwise = 0;  ///< The part of `weights` that belongs to depthwise convolutions.
  std::int64_t other_reads = 0;
  std::int64_t other_writes = 0;
};
[[nodiscard]] ForecastBasis forecast_basis(const Plan& plan);
/// The verdict, given a plan under the vendor's policy.
[[nodiscard]] bool expected_to_fit(const Machine& machine, const ForecastBasis& basis);
/// The same verdict, from no more of that plan than it takes. False if there is no such plan.
[[nodiscard]] bool expected_to_fit(const Model& model, const Machine& machine, const Policy& policy);

/// For one budget. `plan` is a real plan of ours; the other figures are that plan's times fitted factors.
struct Forecast {
  int level = 0;
  Plan plan;
  bool under_policy = true;  ///< False if some operator had no tile in the share of VTCM that the vendor uses.
  ForecastBasis basis;
  Agenda agenda;
  Estimate estimate;
  VendorTraffic traffic;
  std::int64_t spill_buffer_bytes = 0;
  std::int64_t spilled_low = 0;  ///< The range that held spill + fill for 80% of the compiles measured.
  std::int64_t spilled_high = 0;

  [[nodiscard]] bool fits() const { return traffic.spill == 0; }
};

/// `model` has its precision chosen. `ours` is the policy of a plan that succeeded: then this does too.
[[nodiscard]] Planned<Forecast> make_forecast(const Model& model, const Machine& machine, int level,
                                              const Policy& ours = {});

/// What the budget changes.
struct Outlook {
  std::optional<Forecast> unconfigured;  ///< With the vendor's default budget, if that is another.
  /// The least whole number of MiB expected to fit; nothing if neither the chip's VTCM nor the budget does.
  std::optional<std::int64_t> smallest_fit_bytes;
  bool borderline = false;  ///< The verdict turns on a small change of the budget.
};

/// Takes a few more plans than `make_forecast`.
[[nodiscard]] Planned<std::pair<Forecast, Outlook>> make_forecast_and_outlook(const Model& model,
                                                                              const Machine& machine, int level,
                                                                              const Policy& ours);

/// Where the forecast rests on less than usual, a sentence each.
[[nodiscard]] std::vector<std::string> forecast_notes(const Model& model, const Forecast& forecast);

}  // namespace hexfit
