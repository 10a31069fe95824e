#include "planner/planner.h"

#include <map>

#include "base/error.h"
#include "plan/check/check.h"
#include "plan/sizes.h"
#include "planner/lower/lower.h"
#include "planner/relax.h"
#include "planner/search.h"
#include "planner/several_cores.h"

namespace hexfit {
namespace {

Memory memory_of(const Plan& draft, const Policy& policy) {
  const std::int64_t block = draft.target.block_bytes;
  const auto usable = static_cast<std::int64_t>(static_cast<double>(draft.vtcm_bytes) * policy.usable_share);
  return {.capacity = std::min(usable, draft.vtcm_bytes) / block * block, .block = block, .grid = draft.target.grid};
}

Candidate schedule(const Plan& draft, const Policy& policy) {
  const Memory memory = memory_of(draft, policy);
  return draft.cores > 1 ? best_shared_schedule(draft, memory, policy) : best_schedule(draft.graph, memory, policy);
}

/// Placement counts all gathered rows as weights. Rows of an input are inputs, and rows fetched twice are reread.
void classify_gathers(Plan& plan) {
  std::map<TensorId, std::int64_t> gathered;
  for (const Transfer& transfer : plan.transfers) {
    if (transfer.kind != TransferKind::kGather) continue;
    gathered[plan.stays[transfer.stay].buffer.tensor] += transfer_size(plan, transfer);
  }
  for (const auto& [id, bytes] : gathered) {
    const Tensor& kernel = plan.graph[id];
    const std::int64_t first = std::min(bytes, rows_size(plan.graph, kernel, kernel.op->whole()));
    const bool of_input = plan.graph[kernel.inputs[kernel.op->indexed()->input]].role == Role::kInput;
    plan.traffic.weights -= bytes;
    (of_input ? plan.traffic.inputs : plan.traffic.weights) += first;
    plan.traffic.reread += bytes - first;
  }
}

Plan plan_graph(const Graph& graph, const Machine& machine, const Policy& policy) {
  Plan plan = draft_plan(graph, machine, policy);
  Candidate candidate = schedule(plan, policy);
  Placement placement = place(candidate.schedule.workload, candidate.simulated, memory_of(plan, policy), policy);

  plan.tilings = std::move(candidate.tilings);
  plan.steps = std::move(candidate.schedule.steps);
  plan.schedule_peak_bytes = peak_without_eviction(candidate.schedule.workload);
  plan.stays = std::move(placement.stays);
  plan.transfers = std::move(placement.transfers);
  plan.traffic = placement.traffic;
  plan.traffic.inter_core = candidate.traffic().inter_core;
  plan.peak_vtcm_bytes = placement.peak_bytes;
  plan.spill_buffer_bytes = placement.spill_buffer_bytes;
  plan.bound_bytes = placement.bound_bytes + plan.traffic.inter_core;
  plan.address_bytes = placement.address_bytes;
  plan.placed_by = std::move(placement.placed_by);
  classify_gathers(plan);
  return plan;
}

}  // namespace

Plan draft_plan(const Graph& graph, const Machine& machine, const Policy& policy) {
  Plan plan{.target = machine.target, .vtcm_bytes = machine.vtcm_bytes, .cores = machine.cores};
  plan.graph = lower(graph, machine.target, memory_of(plan, policy).capacity, policy);
  return plan;
}

bool spills(const Plan& draft, const Policy& policy) { return schedule(draft, policy).traffic().spill > 0; }

Plan make_plan(const Model& model, const Machine& machine, const PrecisionOptions& precision, const Policy& policy) {
  Plan plan =
      plan_with_casts(model.graph, precision, [&](const Graph& graph) { return plan_graph(graph, machine, policy); });
  plan.model_hash = model.hash;
  try {
    check_plan(plan);
  } catch (const Unmet& broken) {
    throw Bug(std::string("the planner made an invalid plan: ") + broken.what());
  }
  return plan;
}

}  // namespace hexfit
