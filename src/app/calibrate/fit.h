// Fits the speeds of chips to timings of plans.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "app/calibrate/knobs.h"
#include "target/target.h"
#include "timing/input.h"

namespace hexfit {

struct Timing {
  const TimingInput* timing_input = nullptr;
  std::size_t chip = 0;
  double ms = 0;
  double weight = 1;
};

/// The name under which `chip` shares a factor: "all", "v75" or "sm8650".
[[nodiscard]] std::string scope_name(const Target& chip, int scope);

struct Calibration {
  /// The logarithm of each factor, by key and scope name. One that no timing bears on is absent.
  std::map<std::pair<std::string, std::string>, double> shifts;

  /// The knob's value for a chip, with the factors of its first `scopes` scopes. Published values do not move.
  [[nodiscard]] double value(const Target& prior, const Knob& knob, int scopes = kScopes) const;
  /// Every knob so moved.
  [[nodiscard]] Target applied_to(Target prior) const;
};

/// Robust least squares on the logarithm of expected / measured, drawn towards the chips' present values.
[[nodiscard]] Calibration fit_timings(std::span<const Target> chips, std::span<const Timing> timings);

}  // namespace hexfit
