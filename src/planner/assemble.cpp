// Joins the results of the stages into a plan.
#include <algorithm>
#include <map>

#include "plan/sizes.h"
#include "planner/search.h"

namespace hexfit {
namespace {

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

}  // namespace

Plan assemble(const Machine& machine, Graph graph, Candidate candidate, Placement placement) {
  Plan plan({machine, std::move(graph), std::move(candidate.tilings), std::move(candidate.order.steps)},
            std::move(placement));
  plan.partitioned_by = candidate.partition.method;
  plan.ordered_by = candidate.order.method;
  plan.traffic.inter_core = candidate.inter_core;
  plan.bound_bytes += candidate.inter_core;
  classify_gathers(plan);
  return plan;
}

}  // namespace hexfit
