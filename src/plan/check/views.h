// Proves that what a plan takes for free needs no copy. docs/plans.md gives the rules.
#pragma once

#include "plan/plan.h"

namespace hexfit {

/// Follows the blocks of each stored tensor through the views over it, by the views' attributes alone. A view that
/// breaks a block may be read only by a copy. Throws Unmet otherwise. The operators must match their tensors.
void check_views(const Schedule& schedule);

}  // namespace hexfit
