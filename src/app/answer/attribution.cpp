#include "app/answer/attribution.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/ranges.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

TensorId kernel_at(const Plan& plan, std::int32_t step) {
  return plan.steps[std::min<std::size_t>(step, plan.steps.size() - 1)].kernel;
}

}  // namespace

std::vector<TensorTraffic> avoidable_traffic(const Plan& plan) {
  std::vector<TensorTraffic> tensors(plan.graph.size());
  std::set<std::pair<TensorId, std::int32_t>> loaded;
  for (const Transfer& transfer : plan.transfers) {
    if (transfer.kind == TransferKind::kMove || transfer.kind == TransferKind::kGather) continue;
    const Stay& stay = plan.stays[transfer.stay];
    const TensorId id = stay.buffer.tensor;
    TensorTraffic& entry = tensors[index(id)];
    entry.tensor = id;
    if (!transfer.is_write()) entry.last_reader = kernel_at(plan, transfer.wait);
    const std::int64_t bytes = transfer_size(plan, transfer);
    if (transfer.kind == TransferKind::kSpill) {
      entry.traffic.spill += bytes;
    } else if (transfer.kind == TransferKind::kFill) {
      entry.traffic.fill += bytes;
    } else if (transfer.kind == TransferKind::kStore) {
      entry.traffic.outputs += bytes;
    } else if (!plan.graph[id].starts_in_ddr() || !loaded.emplace(id, stay.buffer.cell).second) {
      entry.traffic.reread += bytes;
    } else {
      (plan.graph[id].role == Role::kWeight ? entry.traffic.weights : entry.traffic.inputs) += bytes;
    }
  }
  std::erase_if(tensors, [](const TensorTraffic& entry) { return entry.traffic.avoidable() == 0; });
  std::ranges::stable_sort(tensors, std::greater{}, [](const auto& entry) { return entry.traffic.avoidable(); });
  return tensors;
}

std::vector<LayerTraffic> traffic_by_layer(const Plan& plan) {
  std::map<std::string, LayerTraffic> by_name;
  for (const Transfer& transfer : plan.transfers) {
    if (transfer.kind == TransferKind::kMove) continue;
    const Tensor& moved = plan.graph[plan.stays[transfer.stay].buffer.tensor];
    const std::string& name = layer_name(transfer.is_write() ? moved : plan.graph[kernel_at(plan, transfer.wait)]);
    const std::int64_t bytes = transfer_size(plan, transfer);
    LayerTraffic& layer = by_name.try_emplace(name, name).first->second;
    layer.bytes += bytes;
    if (moved.role == Role::kWeight || transfer.kind == TransferKind::kGather) layer.weight_bytes += bytes;
  }
  std::vector<LayerTraffic> layers = mapped(by_name, [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(layers, std::greater{}, &LayerTraffic::bytes);
  return layers;
}

}  // namespace hexfit
