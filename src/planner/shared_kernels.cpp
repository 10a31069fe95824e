#include "planner/shared_kernels.h"

#include "planner/types/memory.h"

namespace hexfit {

const Kernels& SharedKernels::at(const Machine& machine, double usable_share) {
  const std::size_t splits = count_large_normalizations(*graph_, memory_of(machine, usable_share).capacity);
  const std::scoped_lock lock(mutex_);
  if (const auto found = known_.find(splits); found != known_.end()) return found->second;
  policy_.usable_share = usable_share;
  return known_.try_emplace(splits, lower(*graph_, machine, policy_)).first->second;
}

}  // namespace hexfit
