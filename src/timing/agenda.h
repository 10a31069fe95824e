// All that timing needs of a plan. It holds no speeds, so one agenda can be priced under many.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/model.h"
#include "plan/plan.h"
#include "timing/demand.h"

namespace hexfit {

/// A transfer that may start once `release` steps have run, and that step `wait` cannot start without.
struct Errand {
  std::int32_t demand = 0;
  std::int32_t release = 0;
  std::int32_t wait = 0;
  std::int32_t transfer = 0;  ///< In the plan.
  bool spill = false;         ///< To or from the spill buffer.
};

/// A `demand` is an index into `demands`, where equal ones are stored once.
struct Agenda {
  std::vector<UnitCounts> demands;
  std::vector<std::int32_t> steps;  ///< The demand of each task on its busiest core.
  std::vector<Errand> reads;        ///< Loads and fills. Each queue is served in order.
  std::vector<Errand> others;       ///< Writes, gathers and moves, which cannot start early.
};

/// `caches` names the tensors that travel at the speed of KV caches. Reads start early in spare VTCM, up to
/// `prefetch_share` of it all.
[[nodiscard]] Agenda make_agenda(const Plan& plan, std::span<const KvCache> caches = {}, double prefetch_share = 1);

/// Multiplies the bytes of spills and fills.
[[nodiscard]] Agenda with_spills_scaled(Agenda agenda, double spill_factor);

}  // namespace hexfit
