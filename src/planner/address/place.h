// Decides what stays in VTCM between uses, and at which address. The workload's tasks are in running order.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "planner/residency/residency.h"
#include "planner/types/policy.h"
#include "planner/types/workload.h"

namespace hexfit {

struct Memory {
  std::int64_t capacity = 0;  ///< A multiple of `block`. Every single task's buffers fit in it.
  std::int64_t block = 2048;
  std::array<std::int64_t, 2> grid{8, 8};
};

struct Placement {
  std::vector<Stay> stays;
  std::vector<Transfer> transfers;
  Traffic traffic;  ///< Rows gathered by index all count as `weights`.
  std::int64_t peak_bytes = 0;
  std::int64_t spill_buffer_bytes = 0;
  std::int64_t bound_bytes = 0;
  std::int64_t address_bytes = 0;
  std::string placed_by;
};

struct Simulation {
  Traffic traffic;
  placing::Timeline timeline;
  placing::Residency residency;
};

/// Furthest-next-use eviction, without addresses: quick enough to compare candidates.
[[nodiscard]] Simulation simulate_eviction(const Workload& workload, std::int64_t capacity);

/// An operand that arrives from DDR holds its space from one task before its use, so that the transfer overlaps
/// work. Only where two neighbouring tasks do not fit together does the second wait for its operands.
/// `simulated` is what `simulate_eviction` gave for this workload and capacity.
[[nodiscard]] Placement place(const Workload& workload, const Simulation& simulated, const Memory& memory,
                              const Policy& policy);

/// The most that is held at one step if nothing leaves before its last use.
[[nodiscard]] std::int64_t peak_without_eviction(const Workload& workload);

}  // namespace hexfit
