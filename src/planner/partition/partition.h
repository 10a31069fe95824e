// Cuts a sequence of kernels into regions and gives each its loops, for the least estimated traffic plus a charge
// for each task.
#pragma once

#include <vector>

#include "planner/partition/region.h"
#include "planner/partition/sequence.h"
#include "planner/partition/standing.h"
#include "planner/types/policy.h"

namespace hexfit {

struct Partition {
  std::vector<Region> regions;
  double cost = 0;
};

[[nodiscard]] Partition partition(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence,
                                  const Prices& prices, const Policy& policy);

}  // namespace hexfit
