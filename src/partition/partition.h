// Cuts a sequence of kernels into regions and gives each its loops, for the least estimated traffic plus a charge
// for each task.
#pragma once

#include <vector>

#include "partition/region.h"
#include "partition/sequence.h"
#include "partition/standing.h"
#include "plan/policy.h"

namespace hexfit {

struct Partition {
  std::vector<Region> regions;
  double cost = 0;
};

[[nodiscard]] Partition partition(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence,
                                  const Prices& prices, const Policy& policy);

}  // namespace hexfit
