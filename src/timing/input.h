// All that timing needs of a plan. It holds no speeds, so it can be priced under many.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/model.h"
#include "plan/plan.h"
#include "timing/demand.h"

namespace hexfit {

/// A transfer that may start once `release` steps have run, and that step `wait` cannot start without.
struct TimedTransfer {
  std::int32_t demand = 0;
  std::int32_t release = 0;
  std::int32_t wait = 0;
  std::int32_t transfer = 0;  ///< In the plan.
  bool spill = false;         ///< To or from the spill buffer.
};

/// A `demand` is an index into `demands`, where equal ones are stored once.
struct TimingInput {
  std::vector<UnitCounts> demands;
  std::vector<std::int32_t> steps;    ///< The demand of each task on its busiest core.
  std::vector<TimedTransfer> reads;   ///< Loads and fills. Each queue is served in order.
  std::vector<TimedTransfer> others;  ///< Writes, gathers and moves.
};

/// Every transfer starts and is awaited where the plan says. `caches` names the tensors that travel at the speed of
/// KV caches.
[[nodiscard]] TimingInput timing_input(const Plan& plan, std::span<const KvCache> caches = {});

/// Multiplies the bytes of spills and fills.
[[nodiscard]] TimingInput with_spills_scaled(TimingInput input, double spill_factor);

}  // namespace hexfit
