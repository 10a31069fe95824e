// Gives every span an address, by the first means that works.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "planner/address/layout.h"
#include "planner/residency/residency.h"

namespace hexfit::placing {

struct Addressed {
  Evicted evicted;  ///< The full MILP may have changed what residency chose.
  std::vector<Span> spans;
  Layout layout;
  std::int64_t moved = 0;  ///< On chip.
  std::string method;      ///< In plain words.
};

/// Never fails. At quick effort it does not call the solver.
[[nodiscard]] Addressed assign_addresses(const Workload& workload, const Residency& residency, const Memory& memory,
                                         Effort effort, Solver& solver);

}  // namespace hexfit::placing
