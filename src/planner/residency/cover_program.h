// A cover as a linear or mixed-integer program. Buffers with one size, one cost and the same rows share their columns.
#pragma once

#include <vector>

#include "planner/residency/cover.h"
#include "planner/residency/solver.h"

namespace hexfit::placing {

struct Fractional {
  std::vector<double> shares;  ///< How much of each choice is evicted. Empty if the solver stopped early.
  std::vector<double> prices;  ///< For each row, what one more byte of excess would cost.
};

[[nodiscard]] Fractional solve_linear(const Cover& cover, const Limits& limits, Solver& solver);

struct Integral {
  Evicted evicted;  ///< Meets every row, and costs no more than the start.
  std::int64_t bound = 0;
};

[[nodiscard]] Integral solve_integer(const Cover& cover, const Evicted& start, const Limits& limits, Solver& solver);

}  // namespace hexfit::placing
