#include "planner/relax.h"

#include <algorithm>
#include <map>
#include <string>

#include "plan/sizes.h"

namespace hexfit {
namespace {

using BytesByName = std::map<std::string, std::int64_t>;

/// The spills and fills of each computed tensor.
BytesByName detours(const Plan& plan) {
  BytesByName bytes;
  for (const Transfer& transfer : plan.transfers) {
    const BufferRef& buffer = plan.stays[transfer.stay].buffer;
    if (transfer.uses_spill_buffer() && buffer.kind == BufferKind::kTile)
      bytes[plan.graph[buffer.tensor].name] += transfer_size(plan, transfer);
  }
  return bytes;
}

bool relaxes_any(const PrecisionOptions& precision) {
  const auto relaxes = [](const auto& exception) { return exception.second == Precision::kRelax; };
  return precision.precision == Precision::kRelax || std::ranges::any_of(precision.exceptions, relaxes);
}

bool may_cast(const Tensor& tensor, const PrecisionOptions& precision) {
  return tensor.role == Role::kComputed && tensor.stored == DType::kFloat32 &&
         precision_of(precision, tensor.layer) == Precision::kRelax;
}

/// Adds the tensors that `plan` spills, each with its traffic there. Slight ones are not worth their precision.
bool add_spilled(const Graph& graph, const Plan& plan, const PrecisionOptions& precision, BytesByName& cast) {
  BytesByName spilled = detours(plan);
  // A fused step has the layer of its first node and the name of its last: either can protect it.
  for (const Tensor& tensor : plan.graph.tensors) {
    if (!may_cast(tensor, precision)) spilled.erase(tensor.name);
  }
  constexpr std::int64_t kSlight = 1000;
  const std::size_t before = cast.size();
  for (const Tensor& tensor : graph.tensors) {
    const auto entry = spilled.find(tensor.name);
    if (entry == spilled.end() || !may_cast(tensor, precision)) continue;
    if (entry->second * kSlight >= plan.traffic.spill + plan.traffic.fill) cast.insert(*entry);
  }
  return cast.size() > before;
}

Graph with_casts(Graph graph, const BytesByName& cast, DType narrow) {
  for (Tensor& tensor : graph.tensors) {
    if (tensor.role == Role::kComputed && cast.contains(tensor.name)) tensor.stored = narrow;
  }
  return graph;
}

/// Fills in `plan.casts`, and drops from `cast` those that saved nothing. Returns whether all saved something.
bool account(Plan& plan, BytesByName& cast) {
  BytesByName after = detours(plan);
  const auto useless = std::erase_if(cast, [&](const auto& entry) { return after[entry.first] >= entry.second; });
  for (std::size_t i = 0; i < plan.graph.size(); ++i) {
    const auto entry = cast.find(plan.graph.tensors[i].name);
    if (entry != cast.end()) plan.casts.push_back({static_cast<TensorId>(i), entry->second - after[entry->first]});
  }
  return useless == 0;
}

}  // namespace

Planned<Plan> plan_with_casts(const Graph& graph, const PrecisionOptions& precision,
                              const std::function<Planned<Plan>(const Graph&)>& plan_graph) {
  Planned<Plan> best = plan_graph(graph);
  if (!best || best->fits() || !relaxes_any(precision)) return best;
  const Chip chip = best->machine.target.chip;
  BytesByName cast;
  if ((!chip.fp16 && !chip.bf16) || !add_spilled(graph, *best, precision, cast)) return best;
  constexpr int kRounds = 4;
  for (int round = 0; round < kRounds && !cast.empty(); ++round) {
    Planned<Plan> plan = plan_graph(with_casts(graph, cast, chip.fp16 ? DType::kFloat16 : DType::kBFloat16));
    if (!plan) break;
    if (!account(*plan, cast)) continue;
    const bool more = add_spilled(graph, *plan, precision, cast);
    if (plan->traffic.total() < best->traffic.total()) best = std::move(plan);
    if (!more) break;
  }
  return best;
}

}  // namespace hexfit
