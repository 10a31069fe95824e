// Residency and addresses in one mixed-integer program: each buffer is at an address or in DDR, and no two share a
// byte.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "planner/residency/solver.h"
#include "planner/residency/timeline.h"
#include "planner/types/memory.h"

namespace hexfit::placing {

/// A gap of `span` that may be evicted. It costs `cost`, and `store` once for each buffer.
struct EvictableGap {
  std::int32_t span = 0;
  Gap gap;
  std::int64_t cost = 0;
  std::int64_t store = 0;
};

struct AddressProblem {
  std::vector<Span> spans;
  std::vector<std::int64_t> pins;  ///< The address at which each span starts, or -1 if that is free.
  std::vector<EvictableGap> gaps;  ///< By last step. One may reach past either end of its span.
  std::int64_t most_cost = 0;
};

struct AddressSolution {
  std::vector<std::int64_t> starts;   ///< For each span.
  Evicted evicted;                    ///< For each gap.
  std::vector<std::int64_t> returns;  ///< For each gap, the address after it, if its span lasts that long.
  std::int64_t cost = 0;
};

/// The cheapest solution found within the limits, checked in integers. `start`, if given, is a solution.
[[nodiscard]] std::optional<AddressSolution> solve_full_milp(const AddressProblem& problem, const Memory& memory,
                                                             const Limits& limits, Solver& solver,
                                                             const AddressSolution* start = nullptr);

}  // namespace hexfit::placing
