// The same operator on the same operands is computed once.
#include <xxhash.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace hexfit {
namespace {

template <typename Values>
std::uint64_t mix(std::uint64_t seed, const Values& values) {
  return XXH3_64bits_withSeed(values.data(), values.size() * sizeof(*values.data()), seed);
}

class Duplicates {
 public:
  Replacement operator()(Rewriter& graph, TensorId id) {
    // Equal steps have the same newest operand, and most tensors are that for one step only. So a step is looked up
    // only once a second has come, which keeps the table small.
    std::optional<TensorId> newest;
    for (const TensorId input : graph[id].inputs) {
      if (graph[input].role != Role::kWeight) newest = std::max(newest, std::optional(input));
    }
    if (!newest) return find_or_add(graph, id);
    readers_.resize(graph.graph().size());
    Readers& readers = readers_[index(*newest)];
    if (++readers.count == 1) {
      readers.first = id;
      return std::nullopt;
    }
    if (readers.count == 2) find_or_add(graph, readers.first);
    return find_or_add(graph, id);
  }

 private:
  struct Readers {
    TensorId first{};
    int count = 0;
  };

  Replacement find_or_add(const Rewriter& graph, TensorId id) {
    std::vector<TensorId>& candidates = steps_[checksum(graph, id)];
    for (const TensorId other : candidates) {
      if (graph.uses(other) > 0 && same_step(graph, id, other)) return other;
    }
    candidates.push_back(id);
    return std::nullopt;
  }

  std::uint64_t checksum(const Rewriter& graph, TensorId id) {
    return mix(hash_of(graph[id].op->definition()), operands(graph, id));
  }

  bool same_step(const Rewriter& graph, TensorId a, TensorId b) {
    return graph[a].op->definition() == graph[b].op->definition() && operands(graph, a) == operands(graph, b) &&
           same_storage(graph[a], graph[b]);
  }

  std::vector<TensorId> operands(const Rewriter& graph, TensorId id) {
    std::vector<TensorId> inputs = graph[id].input_list();
    for (TensorId& input : inputs) {
      if (graph[input].role != Role::kWeight) continue;
      const auto [entry, is_new] = first_equal_.try_emplace(input, input);
      if (is_new) entry->second = find_equal_weight(graph, input);
      input = entry->second;
    }
    return inputs;
  }

  /// Small weights are compared by value; large and absent ones equal only themselves. Equal weights stay apart in
  /// the graph, since a shared one would have to stay on chip, or be read again, between distant readers.
  TensorId find_equal_weight(const Rewriter& graph, TensorId id) {
    const std::shared_ptr<const Patch> known = graph.known(id);
    const std::uint64_t sum = known ? mix(0, known->values) : std::hash<ConstantPtr>()(graph[id].constant);
    std::vector<TensorId>& candidates = weights_[sum];
    for (const TensorId other : candidates) {
      if (graph.shape(other) != graph.shape(id) || !same_storage(graph[other], graph[id])) continue;
      if (graph[other].constant == graph[id].constant) return other;
      const std::shared_ptr<const Patch> theirs = known ? graph.known(other) : nullptr;
      if (theirs && theirs->values == known->values) return other;
    }
    candidates.push_back(id);
    return id;
  }

  std::vector<Readers> readers_;
  std::unordered_map<std::uint64_t, std::vector<TensorId>> steps_;
  std::unordered_map<std::uint64_t, std::vector<TensorId>> weights_;
  std::unordered_map<TensorId, TensorId> first_equal_;
};

}  // namespace

Graph merge_duplicates(Graph graph) { return Rewriter::sweep(std::move(graph), Duplicates()); }

}  // namespace hexfit
