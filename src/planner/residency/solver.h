// Linear and mixed-integer programs, and the only calls of HiGHS.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"

namespace hexfit::placing {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

enum class Domain : std::uint8_t {
  kContinuous,
  kInteger,
  kSemiContinuous,  ///< Within its bounds, or 0.
};

struct Term {
  int column = 0;
  double factor = 0;
};

/// A minimisation, stored by rows.
struct LinearProgram {
  int add_column(double cost, double lower, double upper, Domain domain = Domain::kContinuous);
  void add_row(double lower, const std::vector<Term>& terms, double upper);

  std::vector<double> costs;
  std::vector<double> column_lower;
  std::vector<double> column_upper;
  std::vector<Domain> domains;
  std::vector<double> row_lower;
  std::vector<double> row_upper;
  std::vector<int> row_starts{0};
  std::vector<int> columns;
  std::vector<double> factors;
};

/// Counts, never times, so that the answer is the same on every machine.
struct Limits {
  int iterations = 1'000'000;  ///< Of the simplex method, for a linear program.
  int nodes = 1;
  double gap = 0;        ///< A solution this near the bound is good enough.
  bool presolve = true;  ///< Of a mixed-integer program.
};

struct Solution {
  bool optimal = false;
  std::vector<double> values;         ///< Empty if none was found.
  std::vector<double> reduced_costs;  ///< Of a linear program, if known.
  double objective = 0;
  double bound = 0;  ///< Of a mixed-integer program: nothing is lower.
};

class Solver {
 public:
  explicit Solver(bool keeps_problems = false) : keeps_problems_(keeps_problems) {}

  /// `name` is the kind of problem. `start`, if not empty, is a feasible value for each column.
  [[nodiscard]] Solution solve(const LinearProgram& program, std::string_view name, const Limits& limits,
                               std::span<const double> start = {});

  /// The rows and columns of all the problems so far, and the iterations of those with integers.
  [[nodiscard]] std::int64_t work() const { return work_; }

  /// In the order in which they were solved, if they are kept.
  [[nodiscard]] std::vector<SolvedProblem> take_problems() { return std::move(problems_); }

 private:
  bool keeps_problems_;
  std::vector<SolvedProblem> problems_;
  std::int64_t work_ = 0;
};

}  // namespace hexfit::placing
