// The trials of `advise`, as text and as JSON.
#pragma once

#include <string>
#include <vector>

#include "app/study/advice.h"

namespace hexfit {

[[nodiscard]] std::string advice_text(const Answer& now, const std::vector<Trial>& trials);
[[nodiscard]] Json advice_json(const Answer& now, const std::vector<Trial>& trials);

}  // namespace hexfit
