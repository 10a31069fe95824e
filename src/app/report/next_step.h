// The one command with which the first screen ends.
#pragma once

#include <string>

#include "app/answer/answer.h"

namespace hexfit {

struct NextStep {
  std::string purpose;  ///< "To keep it on the NPU".
  std::string command;  ///< Quoted for a shell, and with nothing left to fill in.
};

/// What mends the answer's worst trouble, or else may make the model faster. `settings` are those of its call. It costs
/// no search, and so promises no time.
[[nodiscard]] NextStep next_step(const Answer& answer, const Settings& settings);

}  // namespace hexfit
