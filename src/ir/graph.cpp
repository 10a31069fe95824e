#include "ir/graph.h"

#include <utility>

#include "base/post_order.h"
#include "base/ranges.h"

namespace hexfit {

std::vector<std::vector<TensorId>> readers(const Graph& graph) {
  std::vector<std::vector<TensorId>> result(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    for (const TensorId input : graph.tensors[i].inputs) result[index(input)].push_back(static_cast<TensorId>(i));
  }
  return result;
}

std::vector<bool> output_flags(const Graph& graph) {
  std::vector<bool> flags(graph.size());
  for (const Output& output : graph.outputs) flags[index(output.tensor)] = true;
  return flags;
}

Graph tidy(Graph graph) {
  const auto inputs_of = [&](TensorId id) -> const Operands& {
    // The walks mostly go from a tensor to its neighbours, in either direction.
    graph.prefetch(index(id) - Graph::kPrefetchDistance);
    graph.prefetch(index(id) + Graph::kPrefetchDistance);
    return graph[id].inputs;
  };
  std::vector<bool> needed(graph.size());
  for_each_post_order(graph.size(), mapped(graph.outputs, &Output::tensor), inputs_of,
                      [&](TensorId id, std::size_t) { needed[index(id)] = true; });
  std::vector<TensorId> kept;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (needed[i] || graph.tensors[i].role == Role::kInput) kept.push_back(static_cast<TensorId>(i));
  }

  std::vector<TensorId> order;
  std::vector<TensorId> moved(graph.size());
  for_each_post_order(graph.size(), kept, inputs_of, [&](TensorId id, std::size_t) {
    for (TensorId& input : graph[id].inputs) input = moved[index(input)];
    moved[index(id)] = static_cast<TensorId>(order.size());
    order.push_back(id);
  });
  for (Output& output : graph.outputs) output.tensor = moved[index(output.tensor)];
  if (order != kept) {
    graph.tensors = mapped(order, [&](TensorId id) { return std::move(graph[id]); });
    return graph;
  }
  // Most passes only drop tensors, and then the rest close up where they are.
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (index(kept[i]) != i) graph.tensors[i] = std::move(graph[kept[i]]);
  }
  graph.tensors.resize(kept.size());
  return graph;
}

}  // namespace hexfit
