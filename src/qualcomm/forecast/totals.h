// The forecast at one budget: our pipeline, held to what Qualcomm's compiler seems to do, times the fitted factors.
#pragma once

#include "planner/shared_kernels.h"
#include "qualcomm/forecast/forecast.h"

namespace hexfit {

[[nodiscard]] Policy vendor_policy(const ForecastRules& rules, int threads);

/// `model` is simplified, and has its precision chosen; `shared` has its kernels under the vendor's policy. Fails only
/// where a plan under `ours` would.
[[nodiscard]] Planned<Forecast> forecast_totals(const Model& model, SharedKernels& shared, const Machine& machine,
                                                int level, const Policy& ours);

/// For `Forecast::notes`.
[[nodiscard]] std::vector<std::string> forecast_notes(const Model& model, const Forecast& forecast);

}  // namespace hexfit
