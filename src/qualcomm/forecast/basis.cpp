#include "qualcomm/forecast/basis.h"

#include <algorithm>
#include <vector>

#include "ir/footprints.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"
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

/// Tensors that are never whole: pieces of an input, which are read when they are needed, and the scores of an
/// attention whose queries and keys fill whole blocks.
std::vector<bool> streamed_flags(const Graph& graph, const BlockFormat& block) {
  std::vector<bool> flags(graph.size(), false);
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& tensor = graph.tensors[i];
    if (tensor.role != Role::kComputed) continue;
    flags[i] = tensor.is(kind::kSlice) && graph[tensor.inputs[0]].role == Role::kInput;
    const int rank = tensor.shape.size();
    if (main_operator(*tensor.op).attributes().text("function", "") != "softmax" || rank < 2) continue;
    if (tensor.shape[rank - 1] % block.channels != 0 || tensor.shape[rank - 2] % block.channels != 0) continue;
    flags[i] = flags[index(tensor.inputs[0])] = true;
  }
  return flags;
}

std::int64_t overflow_bytes(const Graph& graph, const Machine& machine, const std::vector<bool>& is_table) {
  std::vector<std::size_t> last_reader(graph.size(), 0);
  std::vector<Read> reads;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& kernel = graph.tensors[i];
    if (kernel.role != Role::kComputed) continue;
    reads.clear();
    task_reads(graph, kernel, kernel.op->whole(), reads);
    for (const Read& read : reads) last_reader[index(read.tensor)] = i;
  }
  const auto room = static_cast<std::int64_t>(static_cast<double>(machine.vtcm.count()) * machine.cores *
                                              machine.target.forecast.working_share);
  const std::vector<bool> is_streamed = streamed_flags(graph, machine.target.chip.block);
  std::vector<std::int64_t> freed(graph.size(), 0);
  std::int64_t waiting = 0;
  std::int64_t overflow = 0;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& tensor = graph.tensors[i];
    waiting -= freed[i];
    if (tensor.role != Role::kComputed || last_reader[i] == 0 || is_table[i] || is_streamed[i]) continue;
    const std::int64_t size = padded_size(tensor);
    waiting += size;
    freed[last_reader[i]] += size;
    overflow += std::clamp<std::int64_t>(waiting - room, 0, size);
  }
  return overflow;
}

bool tolerates(const Machine& machine, std::int64_t overflow) {
  return static_cast<double>(overflow) <=
         machine.target.forecast.overflow_limit * static_cast<double>(machine.vtcm.count()) * machine.cores;
}

bool computes_a_table(const Graph& graph, const std::vector<bool>& is_table) {
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (is_table[i] && graph.tensors[i].role == Role::kComputed) return true;
  }
  return false;
}

}  // namespace

bool expected_to_fit(const Machine& machine, const ForecastBasis& basis) {
  return basis.spill == 0 && tolerates(machine, basis.overflow);
}

bool expected_to_fit(const Model& model, const Machine& machine, const Policy& policy) {
  Lowered lowered = lower(model.graph, machine, policy);
  const std::vector<bool> is_table = table_flags(lowered.graph);
  if (!tolerates(machine, overflow_bytes(lowered.graph, machine, is_table))) return false;
  const Kernels kernels(std::move(lowered));
  const Planned<Candidate> candidate = best_candidate(kernels, machine, policy);
  if (!candidate || candidate->traffic().spill == 0) return candidate.has_value();
  // The spills of a table do not count, and only a whole plan says whose they are.
  if (!computes_a_table(kernels.graph, is_table)) return false;
  const Planned<Plan> plan = make_plan(model, machine, {}, policy);
  return plan && expected_to_fit(machine, forecast_basis(*plan));
}

ForecastBasis forecast_basis(const Plan& plan) {
  const Traffic& traffic = plan.traffic;
  ForecastBasis basis{.spill = traffic.spill,
                      .fill = traffic.fill,
                      .weights = traffic.weights,
                      .depthwise = depthwise_bytes(plan.graph),
                      .other_reads = traffic.inputs + traffic.reread,
                      .other_writes = traffic.outputs};
  const std::vector<bool> is_table = table_flags(plan.graph);
  basis.overflow = overflow_bytes(plan.graph, plan.machine, is_table);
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
