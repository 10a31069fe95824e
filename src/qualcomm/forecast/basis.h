// What the forecast reads from a plan, before any fitted factor, and its verdict.
#pragma once

#include <cstdint>
#include <optional>

#include "planner/planner.h"
#include "qualcomm/forecast/pressure.h"

namespace hexfit {

/// A plan's traffic, sorted as the vendor's totals sort it, before any fitted factor.
struct ForecastBasis {
  std::int64_t spill = 0;  ///< Without tables that are read by index: those live in DDR, and are not called spills.
  std::int64_t fill = 0;
  VtcmPressure pressure;
  std::int64_t weights = 0;
  std::int64_t depthwise = 0;  ///< The part of `weights` that belongs to depthwise convolutions.
  std::int64_t other_reads = 0;
  std::int64_t other_writes = 0;

  [[nodiscard]] std::int64_t total() const { return spill + fill + weights + other_reads + other_writes; }
};
[[nodiscard]] ForecastBasis forecast_basis(const Plan& plan);
/// The same from a candidate's traffic. Nothing if a kernel reads a table by index: only a plan tells its bytes apart.
[[nodiscard]] std::optional<ForecastBasis> basis_before_placement(const Graph& graph, const Machine& machine,
                                                                  const Traffic& traffic);
/// The verdict, given a plan under the vendor's policy.
[[nodiscard]] bool expected_to_fit(const Machine& machine, const ForecastBasis& basis);
/// The same verdict, from no more of that plan than it takes. False if there is no such plan.
[[nodiscard]] bool expected_to_fit(const Model& model, const Kernels& kernels, const Machine& machine,
                                   const Policy& policy);

}  // namespace hexfit
