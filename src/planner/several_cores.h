// The search for a schedule when several cores, each with its own VTCM, work on every task together.
#pragma once

#include "planner/search.h"

namespace hexfit {

using OneCoreSearch = std::function<Planned<Candidate>(const Memory&, const Policy&)>;

/// Searches as if for one core that has part of the others' VTCM too, and shares out what that finds. The workload
/// that comes back has the sizes on one core.
[[nodiscard]] Planned<Candidate> share_among_cores(const Kernels& kernels, const Machine& machine, const Policy& policy,
                                                   const OneCoreSearch& search);

}  // namespace hexfit
