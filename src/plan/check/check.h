// Replays a plan symbolically, sharing only the operators' footprint rules with the planner.
#pragma once

#include "plan/plan.h"

namespace hexfit {

/// Throws Unmet, naming the step, the buffer and the rule that it breaks.
void check_plan(const Plan& plan);

/// The same for a plan from a file, which must also stand for some model, or say what it leaves out.
void check_saved_plan(const Plan& plan);
/// The same for a plan of our own making, in which a fault is a Bug.
void assert_valid(const Plan& plan);

}  // namespace hexfit
