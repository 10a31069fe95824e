// What must hold of a plan before it can be replayed at all.
#pragma once

#include <string>

#include "plan/plan.h"

namespace hexfit {

/// Throws Unmet unless every index is in range, every grid covers its tensor, and every operator matches its tensors.
void check_form(const Plan& plan);

/// Throws Unmet, saying that the plan is invalid for this reason.
[[noreturn]] void reject_plan(const std::string& reason);
[[noreturn]] void reject_tensor(const Tensor& tensor, std::string_view reason);

/// A tensor's name in quotes, safe to print.
[[nodiscard]] std::string quoted_name(const Tensor& tensor);

/// Follows the blocks of each stored tensor through the views over it, by the views' attributes alone. A view that
/// breaks a block may be read only by a copy. Throws Unmet otherwise. The operators must match their tensors.
void check_views(const Schedule& schedule);

}  // namespace hexfit
