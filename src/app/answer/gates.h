// Conditions that a build can ask of an answer.
#pragma once

#include <optional>

#include "app/answer/answer.h"
#include "base/error.h"

namespace hexfit {

struct Gates {
  bool fit = false;
  bool npu = false;
  std::optional<double> latency_ms;
};

/// Why the answer does not pass, if it does not. An incomplete answer passes no gate.
[[nodiscard]] std::optional<Unmet> failed_gate(const Answer& answer, const Gates& gates);

}  // namespace hexfit
