// Copies that broadcasting makes needless: repeated key and value heads, and masks blown up to the size of the scores.
#include <algorithm>
#include <utility>

#include "ir/ops/catalogue.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

/// The axis of `shape` that holds a run of `count` copies, `stride` elements apart.
std::optional<int> axis_of_copies(const Dims& shape, std::int64_t stride, std::int64_t count) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t step = shape.stride(axis);
    if (stride % step == 0 && step * shape[axis] % (stride * count) == 0) return axis;
  }
  return std::nullopt;
}

/// A tensor that an expansion repeats, as it would be without the copies.
struct Unrepeated {
  TensorId tensor{};
  std::int64_t count = 1;
  std::int64_t stride = 1;  ///< Between copies, in the tensor that has them.
};

std::optional<Unrepeated> before_expansion(Rewriter& graph, TensorId id) {
  const Dims to = graph.shape(id);
  const Dims from = padded_to_rank(graph.shape(graph.operand(id)), to.size());
  const int axis = static_cast<int>(std::mismatch(to.begin(), to.end(), from.begin()).first - to.begin());
  if (axis == to.size() || from.product() * to[axis] != to.product()) return std::nullopt;
  return Unrepeated{graph.stored_like_operand(graph.reshape(graph.operand(id), from)), to[axis], to.stride(axis)};
}

std::optional<Unrepeated> unrepeated(Rewriter& graph, TensorId id, int depth = 0) {
  if (depth == 6 || !graph.is_exact_copy(id)) return std::nullopt;
  if (graph.is(id, kind::kExpand)) return before_expansion(graph, id);
  if (!graph.is(id, kind::kReshape) && !graph.is(id, kind::kTranspose)) return std::nullopt;
  std::optional<Unrepeated> inner = unrepeated(graph, graph.operand(id), depth + 1);
  if (!inner) return std::nullopt;
  Dims shape = graph.shape(id);
  if (graph.is(id, kind::kReshape)) {
    const std::optional<int> axis = axis_of_copies(shape, inner->stride, inner->count);
    if (!axis) return std::nullopt;
    shape[*axis] /= inner->count;
    inner->tensor = graph.stored_like_operand(graph.reshape(inner->tensor, shape));
    return inner;
  }
  const Dims from = graph.shape(graph.operand(id));
  const Dims perm = dims_attribute(graph, id, "perm");
  const int old_axis = *axis_of_copies(from, inner->stride, inner->count);
  const int axis = static_cast<int>(std::ranges::find(perm, old_axis) - perm.begin());
  inner->stride = inner->stride / from.stride(old_axis) * shape.stride(axis);
  inner->tensor = graph.stored_like_operand(graph.transpose(inner->tensor, perm));
  return inner;
}

Replacement share_heads(Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kAttention)) return std::nullopt;
  std::vector<TensorId> inputs = graph[id].input_list();
  for (const int operand : {1, 2}) {
    const Dims shape = graph.shape(inputs[operand]);
    const std::optional<Unrepeated> source = unrepeated(graph, inputs[operand]);
    if (!source || source->stride != shape[2] * shape[3] || shape[1] % source->count != 0) return std::nullopt;
    inputs[operand] = source->tensor;
  }
  if (graph.shape(inputs[1])[1] != graph.shape(inputs[2])[1]) return std::nullopt;
  return graph.apply(kind::kAttention, graph.attributes(id), std::move(inputs), graph.type(id));
}

/// The operator broadcasts its bias, so a mask need not be expanded to the size of the scores first.
Replacement shrink_bias(Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kAttention) || graph[id].inputs.size() < 4) return std::nullopt;
  std::vector<TensorId> inputs = graph[id].input_list();
  if (!graph.is(inputs[3], kind::kExpand) || !graph.is_exact_copy(inputs[3])) return std::nullopt;
  const TensorId small = graph.operand(inputs[3]);
  inputs[3] = graph.stored_like_operand(graph.reshape(small, padded_to_rank(graph.shape(small), 4)));
  return graph.apply(kind::kAttention, graph.attributes(id), std::move(inputs), graph.type(id));
}

/// Elementwise steps on an expanded tensor are done before the expansion, where there is less to do.
Replacement expand_last(Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kElementwise) || !has_one_scale(graph[id])) return shrink_bias(graph, id);
  std::vector<TensorId> inputs = graph[id].input_list();
  for (TensorId& input : inputs) {
    if (graph.is(input, kind::kExpand) && graph.is_exact_copy(input)) input = graph.operand(input);
  }
  if (inputs == graph[id].input_list()) return std::nullopt;
  const TensorId small = graph.apply(kind::kElementwise, graph.attributes(id), std::move(inputs), graph.type(id));
  copy_storage(graph[id], graph.graph()[small]);
  return graph.expand(small, graph.shape(id));
}

}  // namespace

Graph share_kv_heads(Graph graph) { return Rewriter::sweep(std::move(graph), share_heads); }
Graph postpone_expansions(Graph graph) { return Rewriter::sweep(std::move(graph), expand_last); }

}  // namespace hexfit
