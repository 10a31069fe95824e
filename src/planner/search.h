// The search over partitions, orders and cores for the candidate that moves least, and the plan that is made of it.
#pragma once

#include <functional>

#include "plan/plan.h"
#include "planner/order/order.h"
#include "planner/residency/residency.h"

namespace hexfit {

/// Tasks in order, with a quick choice of evictions to judge them by.
struct Candidate {
  Partition partition;
  std::vector<Tiling> tilings;
  OrderedTasks order;
  placing::Residency residency;
  std::int64_t inter_core = 0;

  /// Through DDR.
  [[nodiscard]] const Traffic& traffic() const { return residency.traffic; }
};

/// Chooses which attempts are worth making, from what the earlier ones moved. Fails only if the first does.
[[nodiscard]] Planned<Candidate> least_traffic(const Kernels& kernels, const Memory& memory, const Policy& policy,
                                               const std::function<Planned<Candidate>(const Attempt&)>& make);

/// Orders the tasks, and simulates eviction on them.
[[nodiscard]] Candidate in_order(TaskGraph tasks, Partition partition, const Memory& memory, const Policy& policy);

using OneCoreSearch = std::function<Planned<Candidate>(const Memory&, const Policy&)>;

/// Searches as if for one core that has part of the others' VTCM too, and shares out what that finds. The workload
/// that comes back has the sizes on one core.
[[nodiscard]] Planned<Candidate> share_among_cores(const Kernels& kernels, const Machine& machine, const Policy& policy,
                                                   const OneCoreSearch& search);

/// Also adds to the traffic what placement cannot see: the bytes between cores, and whose rows a gather fetches.
[[nodiscard]] Plan assemble(const Machine& machine, Graph graph, Candidate candidate, Placement placement);

}  // namespace hexfit
