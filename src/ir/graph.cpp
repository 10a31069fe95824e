#include "ir/graph.h"

#include <utility>

namespace hexfit {
namespace {

std::vector<bool> needed_tensors(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  std::vector<TensorId> open;
  open.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) open.push_back(output.tensor);
  while (!open.empty()) {
    const TensorId id = open.back();
    open.pop_back();
    if (needed[index(id)]) continue;
    needed[index(id)] = true;
    open.insert(open.end(), graph[id].inputs.begin(), graph[id].inputs.end());
  }
  return needed;
}

}  // namespace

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
  const std::vector<bool> needed = needed_tensors(graph);
  std::vector<std::optional<TensorId>> moved(graph.size());
  Graph result{.outputs = std::move(graph.outputs)};
  std::vector<std::pair<std::size_t, std::size_t>> stack;  // A tensor, and its next input to visit.
  for (std::size_t root = 0; root < graph.size(); ++root) {
    if (moved[root] || !(needed[root] || graph.tensors[root].role == Role::kInput)) continue;
    stack.emplace_back(root, 0);
    while (!stack.empty()) {
      auto& [at, next] = stack.back();
      Tensor& tensor = graph.tensors[at];
      if (next < tensor.inputs.size()) {
        const std::size_t input = index(tensor.inputs[next++]);
        if (!moved[input]) stack.emplace_back(input, 0);
        continue;
      }
      for (TensorId& input : tensor.inputs) input = *moved[index(input)];
      moved[at] = result.add(std::move(tensor));
      stack.pop_back();
    }
  }
  for (Output& output : result.outputs) output.tensor = *moved[index(output.tensor)];
  return result;
}

}  // namespace hexfit
