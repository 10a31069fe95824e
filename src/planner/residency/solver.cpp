#include "planner/residency/solver.h"

#include <interfaces/highs_c_api.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/interrupt.h"
#include "planner/residency/dumps.h"

namespace hexfit::placing {
namespace {

void poll(int /*type*/, const char* /*message*/, const HighsCallbackDataOut* /*out*/, HighsCallbackDataIn* in,
          void* /*user*/) {
  if (in != nullptr) in->user_interrupt = interrupted() ? 1 : 0;
}

void configure(void* highs, const Limits& limits, bool integer) {
  Highs_setBoolOptionValue(highs, "output_flag", 0);
  Highs_setIntOptionValue(highs, "threads", 1);
  Highs_setCallback(highs, poll, nullptr);
  Highs_startCallback(highs, kHighsCallbackSimplexInterrupt);
  Highs_startCallback(highs, kHighsCallbackMipInterrupt);
  if (!integer) {
    Highs_setStringOptionValue(highs, "solver", "simplex");
    Highs_setStringOptionValue(highs, "presolve", "off");  // The problems come reduced.
    Highs_setIntOptionValue(highs, "simplex_scale_strategy", 0);
    Highs_setIntOptionValue(highs, "simplex_iteration_limit", limits.iterations);
    return;
  }
  if (!limits.presolve) Highs_setStringOptionValue(highs, "presolve", "off");
  Highs_setIntOptionValue(highs, "mip_max_nodes", limits.nodes);
  Highs_setDoubleOptionValue(highs, "mip_rel_gap", 0);
  Highs_setDoubleOptionValue(highs, "mip_abs_gap", limits.gap);
  // On problems this small, these take most of the time, and the node limit does not hold them back.
  for (const char* option :
       {"mip_allow_restart", "mip_detect_symmetry", "mip_heuristic_run_feasibility_jump", "mip_heuristic_run_rens",
        "mip_heuristic_run_rins", "mip_heuristic_run_root_reduced_cost", "mip_allow_cut_separation_at_nodes"}) {
    Highs_setBoolOptionValue(highs, option, 0);
  }
  Highs_setIntOptionValue(highs, "mip_pscost_minreliable", 0);
}

void pass(void* highs, const LinearProgram& program, bool integer) {
  std::vector<HighsInt> types;
  for (const Domain domain : program.domains) {
    const HighsInt discrete = domain == Domain::kInteger ? kHighsVarTypeInteger : kHighsVarTypeSemiContinuous;
    types.push_back(domain == Domain::kContinuous ? kHighsVarTypeContinuous : discrete);
  }
  const std::vector<HighsInt> starts(program.row_starts.begin(), program.row_starts.end());
  const std::vector<HighsInt> columns(program.columns.begin(), program.columns.end());
  const HighsInt status = Highs_passMip(highs, std::ssize(program.costs), std::ssize(program.row_lower),
                                        std::ssize(columns), kHighsMatrixFormatRowwise, kHighsObjSenseMinimize, 0,
                                        program.costs.data(), program.column_lower.data(), program.column_upper.data(),
                                        program.row_lower.data(), program.row_upper.data(), starts.data(),
                                        columns.data(), program.factors.data(), integer ? types.data() : nullptr);
  if (status == kHighsStatusError) throw Bug("HiGHS refused a placement problem");
}

Solution read_solution(void* highs, std::size_t columns, bool integer) {
  Solution solution;
  HighsInt primal = kHighsSolutionStatusNone;
  HighsInt dual = kHighsSolutionStatusNone;
  Highs_getIntInfoValue(highs, "primal_solution_status", &primal);
  Highs_getIntInfoValue(highs, "dual_solution_status", &dual);
  solution.optimal = Highs_getModelStatus(highs) == kHighsModelStatusOptimal;
  solution.objective = Highs_getObjectiveValue(highs);
  if (primal == kHighsSolutionStatusFeasible) {
    solution.values.resize(columns);
    Highs_getSolution(highs, solution.values.data(), nullptr, nullptr, nullptr);
  }
  if (integer) {
    Highs_getDoubleInfoValue(highs, "mip_dual_bound", &solution.bound);
  } else if (dual != kHighsSolutionStatusNone) {
    solution.reduced_costs.resize(columns);
    Highs_getSolution(highs, nullptr, solution.reduced_costs.data(), nullptr, nullptr);
  }
  return solution;
}

}  // namespace

int LinearProgram::add_column(double cost, double lower, double upper, Domain domain) {
  costs.push_back(cost);
  column_lower.push_back(lower);
  column_upper.push_back(upper);
  domains.push_back(domain);
  return static_cast<int>(costs.size()) - 1;
}

void LinearProgram::add_row(double lower, const std::vector<Term>& terms, double upper) {
  for (const Term& term : terms) {
    columns.push_back(term.column);
    factors.push_back(term.factor);
  }
  row_starts.push_back(static_cast<int>(columns.size()));
  row_lower.push_back(lower);
  row_upper.push_back(upper);
}

Solution Solver::solve(const LinearProgram& program, std::string_view name, const Limits& limits,
                       std::span<const double> start) {
  const std::unique_ptr<void, void (*)(void*)> highs(Highs_create(), Highs_destroy);
  const bool integer = std::ranges::any_of(program.domains, [](Domain d) { return d != Domain::kContinuous; });
  configure(highs.get(), limits, integer);
  pass(highs.get(), program, integer);
  if (!start.empty()) Highs_setSolution(highs.get(), start.data(), nullptr, nullptr, nullptr);
  Highs_run(highs.get());
  work_ += std::ssize(program.costs) + std::ssize(program.row_lower);
  if (integer) {
    HighsInt iterations = 0;
    Highs_getIntInfoValue(highs.get(), "simplex_iteration_count", &iterations);
    work_ += std::max<HighsInt>(iterations, 0);
  }
  throw_if_interrupted();
  Solution solution = read_solution(highs.get(), program.costs.size(), integer);
  if (keeps_problems_) {
    // HiGHS calls a solution optimal once it is within the gap that it was allowed. The costs are whole bytes.
    const bool proven = solution.optimal && (!integer || solution.objective - solution.bound < 1);
    problems_.push_back({std::string(name), to_mps(program, name), proven});
    if (!solution.values.empty()) problems_.back().objective = solution.objective;
  }
  return solution;
}

}  // namespace hexfit::placing
