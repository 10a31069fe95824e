// The linear relaxation of a cover: a proven floor on its cost, and a guide to good evictions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "planner/residency/cover_program.h"

namespace hexfit::placing {

/// What each choice costs beyond the price of the bytes that it frees.
[[nodiscard]] std::vector<double> reduced_costs(const Cover& cover, const std::vector<double>& prices);

/// No evictions that meet every row cost less. This holds for any prices that are not negative, so it rests neither on
/// the solver's tolerances nor on its having finished.
[[nodiscard]] std::int64_t lagrangian_bound(const Cover& cover, const std::vector<double>& prices);

/// Solves the relaxation on ever more rows. Few of them bind, and without the others most columns merge; so each round
/// adds the rows that the last solution missed by most, and drops those that it met with room to spare.
class Relaxation {
 public:
  /// A cover of up to `whole_choices` is solved in one round.
  Relaxation(const Cover& cover, std::size_t whole_choices);

  /// Makes one more round, unless no row is missed.
  bool refine(Solver& solver);

  [[nodiscard]] const Fractional& solution() const { return solution_; }

 private:
  bool choose_rows();
  void reprice(std::span<const std::int32_t> rows, Solver& solver);

  const Cover& cover_;
  Fractional solution_;
  std::vector<std::int32_t> rows_;
  std::int64_t stride_;  // At most one row of each stretch this long is added.
  bool whole_;
  bool finished_ = false;
};

}  // namespace hexfit::placing
