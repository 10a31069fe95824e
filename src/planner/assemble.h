// Joins the results of the stages into a plan.
#pragma once

#include "plan/plan.h"
#include "planner/search.h"

namespace hexfit {

/// Also adds to the traffic what placement cannot see: the bytes between cores, and whose rows a gather fetches.
[[nodiscard]] Plan assemble(const Machine& machine, Kernels kernels, Candidate candidate, Placement placement);

}  // namespace hexfit
