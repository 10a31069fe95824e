// What a user should know about a plan beside its figures.
#pragma once

#include <string>
#include <vector>

#include "answer/answer.h"

namespace hexfit {

/// The model's warnings, then what the chip will refuse: a number format, a budget or a count of cores.
[[nodiscard]] std::vector<Warning> warnings_for(const Answer& answer);

/// The model's assumptions, then those of this request, and what a cache written in place would save.
[[nodiscard]] std::vector<std::string> notes_for(const Answer& answer);

}  // namespace hexfit
