// What a device measured, beside hexfit's estimate.
#pragma once

#include <string>

#include "app/study/measured.h"
#include "base/json.h"

namespace hexfit {

[[nodiscard]] std::string measured_text(const Answer& answer, const Measured& measured);
/// The member `measured` of `compare`'s JSON.
[[nodiscard]] Json measured_json(const Answer& answer, const Measured& measured);

}  // namespace hexfit
