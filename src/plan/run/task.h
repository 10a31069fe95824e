// One core's share of one task, from the arena and back into it.
#pragma once

#include <cstdint>

#include "plan/run/ddr.h"
#include "plan/run/vtcm.h"

namespace hexfit {

/// The bytes that a task moves by itself.
struct TaskTraffic {
  std::int64_t gathered = 0;  ///< Rows from DDR.
  std::int64_t inter_core = 0;
};

/// `gather` is false if the plan gives the task no transfer for its rows. DDR is only read.
[[nodiscard]] TaskTraffic run_task(const Plan& plan, std::int32_t step, int core, bool gather, Vtcm& vtcm, Ddr& ddr);

}  // namespace hexfit
