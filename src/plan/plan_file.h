// A plan as a JSON file. docs/files.md describes the format.
#pragma once

#include <string>
#include <string_view>

#include "plan/plan.h"

namespace hexfit {

/// Everything but the values of weights and scales.
[[nodiscard]] std::string to_json(const Plan& plan);

/// `origin` names the text in errors. Throws BadInput for anything that is not a plan file of a version we know.
/// Whether the plan in it is valid is for `check_plan` to say: call that before any other use.
[[nodiscard]] Plan parse_plan(std::string_view text, const std::string& origin);

}  // namespace hexfit
