// Small workloads written out, seeded random ones, and a replay that judges a placement block by block.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "planner/address/addresses.h"

namespace hexfit::testing {

inline constexpr std::int64_t kBlock = 2048;

class WorkloadBuilder {
 public:
  std::int32_t buffer(Origin origin, std::int64_t blocks);
  void task(const std::vector<std::int32_t>& reads, const std::vector<std::int32_t>& creates);

  Workload workload;
};

/// Buffers of every origin, of 1 to `largest` blocks, each read again within about `reach` buffers.
Workload random_workload(unsigned seed, int tasks, int largest, int reach);

/// A memory `share` of the way from the least that holds any one task to the least that evicts nothing.
Memory memory_for(const Workload& workload, double share);

/// The stages from residency to transfers.
Placement place(const Workload& workload, const Memory& memory, Effort effort = Effort::kNormal,
                Placer placer = Placer::kAuto);

/// Runs the placement by the rules of plan.h. Returns the first fault, or nothing.
std::string replay(const Workload& workload, const Memory& memory, const Placement& placement);

}  // namespace hexfit::testing
