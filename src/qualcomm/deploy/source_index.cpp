#include "qualcomm/deploy/source_index.h"

#include <algorithm>

namespace hexfit {

SourceIndex::SourceIndex(const Model& model) : readers_(model.source.size()), kernels_(model.source.size()) {
  std::unordered_map<std::string_view, int> by_name;
  by_name.reserve(model.source.size());
  producers_.reserve(model.source.size());
  for (int node = 0; node < std::ssize(model.source); ++node) {
    for (const Port& input : model.source[node].inputs) {
      const int from = producer(input.name);
      if (from >= 0 && (readers_[from].empty() || readers_[from].back() != node)) readers_[from].push_back(node);
    }
    for (const Port& output : model.source[node].outputs) producers_[output.name] = node;
    by_name.emplace(model.source[node].name, node);
  }
  for (const Tensor& tensor : model.graph.tensors) {
    const auto found = by_name.find(tensor.layer);
    if (tensor.role == Role::kComputed && found != by_name.end()) kernels_[found->second].push_back(&tensor);
  }
}

int SourceIndex::producer(std::string_view tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? -1 : found->second;
}

bool computes_in_float(const Graph& graph, const Tensor& tensor) {
  return tensor.role == Role::kComputed && is_float(tensor.stored) &&
         std::ranges::any_of(tensor.inputs, [&](TensorId input) { return is_float(graph[input].stored); });
}

}  // namespace hexfit
