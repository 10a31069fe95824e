#include "cost/demand.h"

#include <algorithm>

namespace hexfit {
namespace {

/// An arithmetic, and how many of its operations make one on the stored type.
struct Width {
  Arithmetic arithmetic = Arithmetic::kHalf;
  double passes = 1;
};

Width width_of(DType type) {
  if (is_float(type)) return {Arithmetic::kHalf, std::max(1.0, bits(type) / 16.0)};
  if (bits(type) <= 8) return {Arithmetic::kInt8, 1};
  return {Arithmetic::kInt16, bits(type) / 16.0};
}

DType first_operand_type(const Graph& graph, const Tensor& kernel) {
  return kernel.inputs.empty() ? kernel.stored : graph[kernel.inputs[0]].stored;
}

/// The matrix unit works on whole blocks, so a product costs what its padded shape does.
double padded_macs(const Product& product, Arithmetic arithmetic, const Target& target) {
  const std::int64_t columns = target.block_channels;
  const std::int64_t rows = target.block_bytes / columns / (arithmetic == Arithmetic::kInt8 ? 1 : 2);
  // Narrow groups lie side by side in one block of channels.
  const std::int64_t packed = product.taps > 1 ? std::clamp<std::int64_t>(columns / product.n, 1, product.batch) : 1;
  const std::int64_t depth = round_up(ceil_div(product.k, product.taps) * packed, 4) * product.taps;
  return static_cast<double>(ceil_div(product.batch, packed)) *
         static_cast<double>(round_up(product.m, std::max<std::int64_t>(rows, 1))) * static_cast<double>(depth) *
         static_cast<double>(round_up(product.n * packed, columns));
}

void add_product(const Product& product, Width width, const Target& target, UnitCounts& demand) {
  if (product.macs() == 0) return;
  if (product.n == 1 && product.k == product.taps && product.batch > 1) {
    const auto channels = static_cast<double>(round_up(product.batch, target.block_channels));
    demand[Term::kDepthwiseMac + width.arithmetic] +=
        width.passes * channels * static_cast<double>(product.m * product.k);
    return;
  }
  demand[Term::kMac + width.arithmetic] += width.passes * width.passes * padded_macs(product, width.arithmetic, target);
}

}  // namespace

std::string_view name(Resource resource) {
  constexpr std::array<std::string_view, kResources> kNames{"control", "matrix", "vector", "dma", "ddr", "link"};
  return kNames[static_cast<int>(resource)];
}

Resource resource_of(Term term) {
  if (term < Term::kMac) return Resource::kControl;
  if (term < Term::kElement) return Resource::kMatrix;
  if (term < Term::kTransfer) return Resource::kVector;
  if (term < Term::kDdrByte) return Resource::kDma;
  return term < Term::kLinkByte ? Resource::kDdr : Resource::kLink;
}

UnitCounts task_demand(const Graph& graph, const Tensor& kernel, const Slice& slice, const Target& target) {
  const Work work = kernel.op->work(slice);
  const Width width = width_of(first_operand_type(graph, kernel));
  UnitCounts demand;
  demand[Term::kTask] = 1;
  demand[Term::kSerialStep] = static_cast<double>(work.serial_steps);
  for (const Product& product : work.products) add_product(product, width, target, demand);
  if (work.macs() > 0) {
    demand[Term::kMatrixOutputByte] = static_cast<double>(packed_bytes(kernel.stored, slice.out.elements()));
  }
  for (int kind = 0; kind < kVectorClasses; ++kind) {
    demand[Term::kElement + width.arithmetic + static_cast<VectorClass>(kind)] =
        width.passes * static_cast<double>(work.vector[kind]);
  }
  return demand;
}

UnitCounts transfer_demand(std::int64_t bytes, Payload payload, int receivers) {
  constexpr std::array kTermOf{Term::kDdrByte, Term::kWeightByte, Term::kCacheByte};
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
