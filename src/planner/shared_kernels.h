// A graph's kernels, for plans at several budgets.
#pragma once

#include <map>
#include <mutex>

#include "planner/partition/kernels.h"

namespace hexfit {

/// A budget changes the kernels only through the normalisations that it splits, so most budgets share theirs.
/// Safe to share between threads.
class SharedKernels {
 public:
  /// `policy` has no search, which would cut grid samples by the budget too. `graph` must outlive this.
  SharedKernels(const Graph& graph, Policy policy) : graph_(&graph), policy_(std::move(policy)) {}

  /// Every machine that is asked about has the same target.
  [[nodiscard]] const Kernels& at(const Machine& machine, double usable_share);

 private:
  const Graph* graph_;
  Policy policy_;
  std::mutex mutex_;
  std::map<std::size_t, Kernels> known_;  ///< By the count of split normalisations.
};

}  // namespace hexfit
