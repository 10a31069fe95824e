// Chooses the type in which each tensor is stored.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/model.h"

namespace hexfit {

enum class Precision : std::uint8_t { kNative, kKeep, kRelax, kFp16, kBf16, kW8A8, kW8A16, kW4A16 };

[[nodiscard]] std::string_view name(Precision precision);
/// Throws BadInput, listing the names.
[[nodiscard]] Precision precision_named(std::string_view name);
[[nodiscard]] bool is_what_if(Precision precision);

struct PrecisionOptions {
  Precision precision = Precision::kNative;
  /// Patterns on node names, of which the last that matches wins.
  std::vector<std::pair<std::string, Precision>> exceptions;
  std::optional<int> kv_bits;
};

/// Sets `stored` on every tensor, and notes the assumptions. kRelax starts as kKeep: the pipeline adds its casts.
[[nodiscard]] Model choose_precision(Model model, const PrecisionOptions& options);

/// The precision asked for the node of this name.
[[nodiscard]] Precision precision_of(const PrecisionOptions& options, const std::string& layer);

}  // namespace hexfit
