// Tries several partitions and orders, and keeps the one that moves least under simulated eviction.
#pragma once

#include <vector>

#include "planner/address/place.h"
#include "planner/order/order.h"

namespace hexfit {

struct Candidate {
  std::vector<Region> regions;
  std::vector<Tiling> tilings;
  Schedule schedule;
  Simulation simulated;

  [[nodiscard]] const Traffic& traffic() const { return simulated.traffic; }
};

/// `graph` is lowered.
[[nodiscard]] Candidate best_schedule(const Graph& graph, const Memory& memory, const Policy& policy);

}  // namespace hexfit
