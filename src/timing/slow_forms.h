// Forms that Qualcomm's compiler leaves to a slow kernel. The forecast's graph marks them, and each has a price for
// every element. docs/accuracy.md gives the evidence.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/ops/operator.h"

namespace hexfit {

enum class SlowForm : std::uint8_t { kFloatTranspose, kIntegerTranspose, kRepeat, kFineSoftmax8, kFineSoftmax16 };
inline constexpr int kSlowForms = static_cast<int>(SlowForm::kFineSoftmax16) + 1;

/// The attribute that holds an operator's SlowForm.
inline constexpr const char* kSlowFormAttribute = "slow_form";

[[nodiscard]] inline std::optional<SlowForm> slow_form(const Operator& op) {
  const std::int64_t form = op.attributes().integer(kSlowFormAttribute, -1);
  return form >= 0 && form < kSlowForms ? std::optional(static_cast<SlowForm>(form)) : std::nullopt;
}

[[nodiscard]] inline std::string_view description(SlowForm form) {
  constexpr std::array<std::string_view, kSlowForms> kWords{
      "float transposes of five or more axes", "16-bit transposes above rank 4", "heads or rows repeated above rank 4",
      "8-bit softmaxes whose inputs hardly differ", "16-bit softmaxes whose inputs hardly differ"};
  return kWords[static_cast<int>(form)];
}

}  // namespace hexfit
