// Starts loads and fills sooner where VTCM has bytes to spare, so that more of them hide behind work.
//
//     address                             address
//        ^                                   ^
//      2 |                                 2 |  w  w  w  w
//      1 |  a  a  w  w           ->        1 |  a  a
//      0 |  b  b  b  b                     0 |  b  b  b  b
//        +------------> step                 +------------> step
//
// The weight w had to wait for a to leave. It gets another address, which is free from step 0 on. No other buffer
// moves.
#pragma once

#include "plan/plan.h"

namespace hexfit {

/// Reads keep their order, and those that are early hold at most `share` of the budget. The traffic stays the same.
[[nodiscard]] Plan start_reads_early(Plan plan, double share, bool may_readdress = true);

}  // namespace hexfit
