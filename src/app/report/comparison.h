// Qualcomm's compiler's own figures beside ours.
#pragma once

#include <string>

#include "app/answer/answer.h"
#include "base/json.h"
#include "qualcomm/compiler/compile.h"

namespace hexfit {

[[nodiscard]] std::string comparison_text(const Answer& answer, const Compiled& vendor);
[[nodiscard]] Json comparison_json(const Answer& answer, const Compiled& vendor);

}  // namespace hexfit
