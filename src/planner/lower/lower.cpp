#include "planner/lower/lower.h"

#include "base/stage_clock.h"
#include "ir/ops/catalogue.h"
#include "planner/types/memory.h"

namespace hexfit {
namespace {

/// An input or weight that is also an output still has to be written, so it gets a task that copies it.
Graph copy_untouched_outputs(Graph graph) {
  for (Output& output : graph.outputs) {
    Tensor copy = graph[output.tensor];
    if (!copy.starts_in_ddr() || copy.shape.product() == 0) continue;
    copy.name = output.name;
    copy.role = Role::kComputed;
    copy.constant = nullptr;
    copy.inputs = {output.tensor};
    const Attributes::Ints shape(copy.shape.begin(), copy.shape.end());
    copy.op = make_operator(kind::kReshape, Attributes().set("shape", shape), {copy.shape});
    if (!copy.quantization) copy.stored = copy.type;
    output.tensor = graph.add(std::move(copy));
  }
  return graph;
}

}  // namespace

Lowered lower(Graph graph, const Machine& machine, const Policy& policy) {
  const StageClock clock(Stage::kLower);
  const Bytes capacity = memory_of(machine, policy.usable_share).capacity;
  graph = split_large_normalizations(std::move(graph), capacity);
  if (policy.search) {
    const auto widest_flat =
        static_cast<std::int64_t>(static_cast<double>(machine.target.chip.block.channels - 1) / policy.most_padding);
    graph = sample_in_channel_groups(std::move(graph), capacity, widest_flat);
  }
  graph = fuse_elementwise(std::move(graph), policy);
  graph = copy_untouched_outputs(std::move(graph));
  return {choose_layouts(std::move(graph), machine.target, policy)};
}

}  // namespace hexfit
