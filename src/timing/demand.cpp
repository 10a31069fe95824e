#include "timing/demand.h"

#include <algorithm>

namespace hexfit {

std::string_view name(Resource resource) {
  constexpr std::array<std::string_view, kResources> kNames{"control", "matrix", "vector", "dma", "ddr", "link"};
  return kNames[static_cast<int>(resource)];
}

Width kernel_width(const Graph& graph, const Tensor& kernel) {
  const DType read = kernel.inputs.empty() ? kernel.stored : graph[kernel.inputs[0]].stored;
  const DType type = is_float(kernel.type) && bits(kernel.stored) < bits(read) ? kernel.stored : read;
  if (is_float(type)) return {Arithmetic::kHalf, std::max(1.0, bits(type) / 16.0)};
  if (bits(type) <= 8) return {Arithmetic::kInt8, 1};
  return {Arithmetic::kInt16, bits(type) / 16.0};
}

Resource resource_of(Term term) {
  if (term < Term::kMac) return Resource::kControl;
  if (term < Term::kElement) return Resource::kMatrix;
  if (term < Term::kTransfer) return Resource::kVector;
  if (term < Term::kDdrByte) return Resource::kDma;
  return term < Term::kLinkByte ? Resource::kDdr : Resource::kLink;
}

UnitCounts transfer_demand(std::int64_t bytes, Payload payload, int receivers) {
  constexpr std::array kTermOf{Term::kDdrByte, Term::kWeightByte, Term::kCacheByte, Term::kSpilledByte};
  const auto count = static_cast<double>(bytes);
  UnitCounts demand;
  demand[Term::kTransfer] = 1;
  demand[Term::kDmaByte] = count;
  demand[kTermOf[static_cast<int>(payload)]] = count;
  if (receivers > 1) demand += exchange_demand(0, bytes, receivers);
  return demand;
}

UnitCounts move_demand(std::int64_t bytes) {
  UnitCounts demand;
  demand[Term::kTransfer] = 1;
  demand[Term::kMovedByte] = static_cast<double>(bytes);
  return demand;
}

UnitCounts exchange_demand(std::int64_t single, std::int64_t shared, int receivers) {
  UnitCounts demand;
  demand[Term::kLinkByte] = static_cast<double>(single);
  demand[Term::kMulticastByte] = static_cast<double>(shared);
  demand[Term::kExtraCopyByte] = static_cast<double>(shared) * (receivers - 1);
  return demand;
}

}  // namespace hexfit
