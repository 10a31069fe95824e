// One core's share of one task, from the arena and back into it.
#pragma once

#include <cstdint>

#include "plan/run/arena.h"
#include "plan/run/ddr.h"

namespace hexfit {

/// Adds to `counted` the rows that it gathers from DDR and the bytes that it exchanges with other cores.
/// `gather` is false if the plan gives the task no transfer for its rows.
void run_task(const Plan& plan, std::int32_t step, int core, bool gather, Arena& arena, Ddr& ddr, RunResult& counted);

}  // namespace hexfit
