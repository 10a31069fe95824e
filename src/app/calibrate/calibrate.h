// From measurements to calibrated targets, and how well they predict.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/calibrate/fit.h"
#include "app/calibrate/measurements.h"
#include "timing/estimate.h"

namespace hexfit {

/// The chip with every fitted speed back at its default, so that a fit owes nothing to an earlier one.
[[nodiscard]] Target without_fitted_speeds(Target chip);

/// Fitted to all rows but those of one family.
[[nodiscard]] Calibration calibrate(const Measurements& measurements,
                                    const std::optional<std::string>& left_out = std::nullopt);

/// For each row, its time under `calibration`.
[[nodiscard]] std::vector<Latency> predictions(const Measurements& measurements, const Calibration& calibration);
/// For each row, its time under a fit that saw nothing of its family.
[[nodiscard]] std::vector<Latency> left_out_predictions(const Measurements& measurements, int threads);

/// With the values that moved marked as fitted to `source`.
[[nodiscard]] Target calibrated_target(const Target& prior, const Measurements& measurements,
                                       const Calibration& calibration, const std::string& source);

/// A file for targets/fitted/: what all chips share, what each version shares, and each chip's own values.
[[nodiscard]] std::string shared_values_toml(const Measurements& measurements, const Calibration& calibration,
                                             const std::string& source);

}  // namespace hexfit
