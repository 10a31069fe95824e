// An answer's notes by kind, for a screen that has no room for all of them.
#pragma once

#include <string>
#include <vector>

#include "app/answer/answer.h"

namespace hexfit {

/// What was taken for granted about the model and the chip.
[[nodiscard]] std::vector<std::string> assumptions_of(const Answer& answer);

/// Whether a note says that the time or the forecast rests on less than usual.
[[nodiscard]] bool is_less_sure(const Answer& answer);

}  // namespace hexfit
