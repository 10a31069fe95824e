// The values of a target that calibration may move, and how freely.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "target/keys.h"

namespace hexfit {

/// A value is its prior times three factors: one for all chips, one for its Hexagon version, one for the chip.
inline constexpr int kScopes = 3;

struct Knob {
  std::string_view key;
  double least = 0;  ///< The plausible range.
  double most = 0;
  /// How far each factor is expected to be from 1, as a standard deviation of its logarithm; 0 if there is none.
  std::array<double, kScopes> spread{};

  [[nodiscard]] const TargetKey& rule() const { return target_keys().find(key)->second; }
  [[nodiscard]] double get(const Target& target) const { return rule().get(target); }
  void set(Target& target, double value) const { rule().set(target, value); }
};

[[nodiscard]] std::span<const Knob> knobs();

}  // namespace hexfit
