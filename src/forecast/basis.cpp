#include <vector>

#include "forecast/forecast.h"
#include "graph/footprints.h"
#include "plan/sizes.h"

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
    if (filter.role == Role::kWeight) bytes += packed_size(filter, Box::whole(filter.shape));
  }
  return bytes;
}

}  // namespace

ForecastBasis forecast_basis(const Plan& plan) {
  const Traffic& traffic = plan.traffic;
  ForecastBasis basis{.spill = traffic.spill,
                      .fill = traffic.fill,
                      .weights = traffic.weights,
                      .depthwise = depthwise_bytes(plan.graph),
                      .other_reads = traffic.inputs + traffic.reread,
                      .other_writes = traffic.outputs};
  const std::vector<bool> is_table = table_flags(plan.graph);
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
