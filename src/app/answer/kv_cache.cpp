#include "app/answer/kv_cache.h"

#include <algorithm>
#include <set>
#include <vector>

#include "base/ranges.h"
#include "base/text.h"
#include "ir/ops/catalogue.h"

namespace hexfit {
namespace {

/// Sizes cannot tell: new rows may be as many as the old, and a cache of fixed length does not grow.
bool is_made_from_its_past(const Graph& graph, const KvCache& cache) {
  const Output* present = find_by(graph.outputs, cache.present, &Output::name);
  if (present == nullptr) return false;
  std::vector<bool> seen(graph.size());
  for (std::vector waiting{present->tensor}; !waiting.empty();) {
    const TensorId id = waiting.back();
    waiting.pop_back();
    if (seen[index(id)]) continue;
    seen[index(id)] = true;
    if (graph[id].role == Role::kInput && graph[id].name == cache.past) return true;
    waiting.insert(waiting.end(), graph[id].inputs.begin(), graph[id].inputs.end());
  }
  return false;
}

}  // namespace

bool gives_only_new_rows(const Answer& answer) {
  const auto is_whole = [&](const KvCache& cache) { return is_made_from_its_past(answer.model.graph, cache); };
  return answer.request.simplify.append_kv_cache || std::ranges::none_of(answer.model.caches, is_whole);
}

std::int64_t rewritten_cache_bytes(const Answer& answer) {
  if (gives_only_new_rows(answer)) return 0;
  const Graph& graph = answer.plan.graph;
  const Model& model = answer.model;
  std::int64_t bytes = 0;
  for (const KvCache& cache : model.caches) {
    std::int64_t old_elements = cache.past_elements;
    if (cache.present_elements == cache.past_elements && model.context > 0) {  // A cache of fixed length.
      old_elements -= cache.past_elements / model.context * model.chunk;
    }
    for (const Output& output : graph.outputs) {
      if (output.name == cache.present) bytes += packed_bytes(graph[output.tensor].stored, old_elements);
    }
  }
  return bytes;
}

std::int64_t fixed_cache_bytes(const Model& model) {
  std::int64_t bytes = 0;
  for (const Tensor& tensor : model.graph.tensors) {
    const bool is_past = tensor.role == Role::kInput && tensor.shape.size() > 2 && tensor.name.starts_with("past");
    if (is_past && find_by(model.caches, tensor.name, &KvCache::past) == nullptr) {
      bytes += packed_bytes(tensor.stored, tensor.shape.product());
    }
  }
  return bytes;
}

bool gives_logits(const Model& model) {
  std::set<std::int64_t> vocabularies;
  for (const Tensor& tensor : model.graph.tensors) {
    if (tensor.is(kind::kGather)) vocabularies.insert(tensor.op->input(0)[0]);
  }
  return model.from_config || std::ranges::any_of(model.outputs, [&](const Port& output) {
           return lower_case(output.name).find("logit") != std::string::npos ||
                  (!output.shape.empty() && vocabularies.contains(output.shape.back()));
         });
}

}  // namespace hexfit
