// Addresses for a long workload, a window of steps at a time. The spans that began earlier keep their addresses. A
// window ends after so many spans, or at a step for whose arrivals first fit finds no holes. At that last step buffers
// may be evicted, and some such choice is known to work, so a window's solver always has a solution to start from.
#pragma once

#include <functional>

#include "planner/address/full_milp.h"
#include "planner/address/occupancy.h"

namespace hexfit::placing {

/// Is given a problem and a solution of it, and returns the solution to use.
using WindowSolver = std::function<AddressSolution(const AddressProblem& problem, const AddressSolution& start)>;

/// Gives every span an address, about `most_spans` in each window.
void place_by_windows(Occupancy& occupancy, const Memory& memory, std::size_t most_spans, const WindowSolver& solve);

}  // namespace hexfit::placing
