// The linear relaxation of a cover: a proven floor on its cost, and a guide to good evictions.
#pragma once

#include <cstdint>
#include <vector>

#include "place/cover_program.h"

namespace hexfit::placing {

/// What each choice costs beyond the price of the bytes that it frees.
[[nodiscard]] std::vector<double> reduced_costs(const Cover& cover, const std::vector<double>& prices);

/// No evictions that meet every row cost less. This holds for any prices that are not negative, so it rests neither on
/// the solver's tolerances nor on its having finished.
[[nodiscard]] std::int64_t bound_from(const Cover& cover, const std::vector<double>& prices);

/// Solves a cover of up to `most_choices` whole. A larger one is solved for a sample of its rows, then window by
/// window with the other rows' prices fixed, which can only raise the bound.
[[nodiscard]] Fractional relax(const Cover& cover, std::size_t most_choices, Solver& solver);

}  // namespace hexfit::placing
