// The planner's pipeline. Each stage takes the last one's type and returns its own, so the compiler holds the order.
#include "planner/planner.h"

#include "plan/check/check.h"
#include "planner/address/addresses.h"
#include "planner/address/early_reads.h"
#include "planner/relax.h"
#include "planner/residency/dumps.h"
#include "planner/stalls.h"

namespace hexfit {

Planned<Candidate> best_candidate(const Kernels& kernels, const Machine& machine, const Policy& policy) {
  // A region's price is an estimate, so several partitions are tiled, and compared by simulated eviction.
  const auto search = [&](const Memory& memory, const Policy& rules) {
    return least_traffic(kernels, memory, rules, [&](const Attempt& attempt) -> Planned<Candidate> {
      Partition regions = partition(kernels, attempt, memory, rules);
      Planned<TaskGraph> tasks = tile(kernels, regions, memory, rules);
      if (!tasks) return tl::unexpected(tasks.error());
      return in_order(std::move(*tasks), std::move(regions), memory, rules);
    });
  };
  if (machine.cores > 1) return share_among_cores(kernels, machine, policy, search);
  return search(memory_of(machine, policy.usable_share), policy);
}

static Plan placed(const Kernels& kernels, Candidate best, const Machine& machine, const Policy& policy) {
  using namespace placing;
  const Memory memory = memory_of(machine, policy.usable_share);
  Solver solver(!policy.dump_mps.empty());

  const Workload& workload = best.order.workload;
  const Residency residency = improve_residency(workload, std::move(best.residency), memory, policy, solver);
  const Addressed addressed = assign_addresses(workload, residency, memory_of(machine, 1), policy, solver);
  Placement placement = write_placement(workload, residency, addressed);
  Plan plan = assemble(machine, kernels.graph, std::move(best), std::move(placement));
  plan.problems = solver.take_problems();
  // A placer that was asked for by name has the last word on addresses.
  return start_reads_early(std::move(plan), policy.prefetch_share, policy.methods.placer == Placer::kAuto);
}

static void check_as_plan_of(const Model& model, Plan& plan) {
  plan.model_hash = model.hash;
  plan.missing = model.missing;
  assert_valid(plan);
}

Planned<Plan> make_plan(const Model& model, const Machine& machine, const PrecisionOptions& precision,
                        const Policy& policy) {
  Planned<Plan> plan = plan_with_casts(model.graph, precision, [&](const Graph& graph) {
    const Kernels kernels(lower(graph, machine, policy));
    return plan_without_stalls(policy, [&](const Policy& rules) -> Planned<Plan> {
      Planned<Candidate> best = best_candidate(kernels, machine, rules);
      if (!best) return tl::unexpected(best.error());
      return placed(kernels, std::move(*best), machine, rules);
    });
  });
  if (!plan) return plan;
  check_as_plan_of(model, *plan);
  if (!policy.dump_mps.empty()) placing::write_dumps(plan->problems, policy.dump_mps);
  return plan;
}

Plan finish_plan(const Model& model, const Kernels& kernels, Candidate candidate, const Machine& machine,
                 const Policy& policy) {
  Plan plan = placed(kernels, std::move(candidate), machine, policy);
  check_as_plan_of(model, plan);
  return plan;
}

}  // namespace hexfit
