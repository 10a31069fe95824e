#include "qualcomm/forecast/basis.h"

#include <algorithm>
#include <vector>

#include "base/ranges.h"
#include "ir/footprints.h"
#include "plan/sizes.h"
#include "timing/demand.h"

namespace hexfit {
namespace {

/// For each tensor, whether some kernel picks rows from it at run time.
std::vector<bool> table_flags(const Graph& graph) {
  std::vector<Read> tables;
  for (const Tensor& kernel : graph.tensors) {
    if (kernel.role != Role::kComputed || !kernel.op->indexed()) continue;
    const TensorId table = kernel.inputs[kernel.op->indexed()->input];
    resolve_views(graph, table, Box::whole(graph[table].shape), tables);
  }
  std::vector<bool> flags(graph.size(), false);
  for (const Read& table : tables) flags[index(table.tensor)] = true;
  return flags;
}

std::int64_t depthwise_bytes(const Graph& graph) {
  std::int64_t bytes = 0;
  for (const Tensor& kernel : graph.tensors) {
    if (kernel.role != Role::kComputed || !is_depthwise(kernel.op->work(kernel.op->whole()).products[0])) continue;
    const Tensor& filter = graph[kernel.inputs[1]];
    if (filter.role == Role::kWeight) bytes += packed_size(filter);
  }
  return bytes;
}

bool tolerates(const Machine& machine, const VtcmPressure& pressure) {
  const ForecastRules& rules = machine.target.forecast;
  const auto budget = static_cast<double>(machine.vtcm.count() * machine.cores);
  return static_cast<double>(pressure.overflow) <= rules.overflow_limit * budget &&
         static_cast<double>(pressure.most_waiting) <= rules.waiting_limit * budget;
}

bool computes_a_table(const Graph& graph, const std::vector<bool>& is_table) {
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (is_table[i] && graph.tensors[i].role == Role::kComputed) return true;
  }
  return false;
}

/// The tables' transfers still count as spills and fills.
ForecastBasis basis_with_tables(const Graph& graph, const Machine& machine, const Traffic& traffic,
                                const std::vector<bool>& is_table) {
  return {.spill = traffic.spill,
          .fill = traffic.fill,
          .pressure = vtcm_pressure(graph, machine, is_table),
          .weights = traffic.weights,
          .depthwise = depthwise_bytes(graph),
          .other_reads = traffic.inputs + traffic.reread,
          .other_writes = traffic.outputs};
}

}  // namespace

bool expected_to_fit(const Machine& machine, const ForecastBasis& basis) {
  return basis.spill == 0 && tolerates(machine, basis.pressure);
}

bool expected_to_fit(const Model& model, const Kernels& kernels, const Machine& machine, const Policy& policy) {
  const std::vector<bool> is_table = table_flags(kernels.graph);
  if (!tolerates(machine, vtcm_pressure(kernels.graph, machine, is_table))) return false;
  Planned<Candidate> candidate = best_candidate(kernels, machine, policy);
  if (!candidate || candidate->traffic().spill == 0) return candidate.has_value();
  // The spills of a table do not count, and only a whole plan says whose they are.
  if (!computes_a_table(kernels.graph, is_table)) return false;
  return expected_to_fit(machine, forecast_basis(finish_plan(model, kernels, std::move(*candidate), machine, policy)));
}

std::optional<ForecastBasis> basis_before_placement(const Graph& graph, const Machine& machine,
                                                    const Traffic& traffic) {
  const std::vector<bool> is_table = table_flags(graph);
  if (contains(is_table, true)) return std::nullopt;
  return basis_with_tables(graph, machine, traffic, is_table);
}

ForecastBasis forecast_basis(const Plan& plan) {
  const std::vector<bool> is_table = table_flags(plan.graph);
  ForecastBasis basis = basis_with_tables(plan.graph, plan.machine, plan.traffic, is_table);
  for (const Transfer& transfer : plan.transfers) {
    const BufferRef& buffer = plan.stays[transfer.stay].buffer;
    if (!is_table[index(buffer.tensor)] || buffer.kind != BufferKind::kTile) continue;
    if (transfer.kind == TransferKind::kFill) basis.fill -= transfer_size(plan, transfer);
    if (transfer.kind != TransferKind::kSpill) continue;
    basis.spill -= transfer_size(plan, transfer);
    basis.other_writes += transfer_size(plan, transfer);
  }
  return basis;
}

}  // namespace hexfit
