// Improves evictions by solving the integer problem on a few choices at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/residency/cover_program.h"

namespace hexfit::placing {

/// Some choices that may change while the others stay as they are.
struct Window {
  std::vector<std::int32_t> choices;
  double loss = 0;  ///< This window's part of the cost above the lower bound.
};

/// The `most` disjoint stretches of rows that lose most, each with the `size` choices of which the `prices` are least
/// sure.
[[nodiscard]] std::vector<Window> make_windows(const Cover& cover, const Evicted& evicted,
                                               const std::vector<double>& prices, std::size_t size, std::size_t most);

/// `evicted` with the window solved.
[[nodiscard]] Evicted solve_window(const Cover& cover, const Evicted& evicted, const Window& window,
                                   const Limits& limits, Solver& solver);

}  // namespace hexfit::placing
