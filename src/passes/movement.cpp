// Reshapes, transposes and concatenations: as few as give the same result.
#include <algorithm>
#include <utility>

#include "ir/ops/catalogue.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

bool is_exact(const Rewriter& graph, TensorId id, std::string_view kind) {
  return graph.is(id, kind) && graph.is_exact_copy(id);
}

/// Whether this transpose moves only axes of extent 1, and so is a reshape.
bool keeps_order(const Dims& shape, const Dims& perm) {
  Dims moved;
  for (const std::int64_t axis : perm) {
    if (shape[axis] != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved);
}

bool acts_as_reshape(const Rewriter& graph, TensorId id) {
  if (graph.is(id, kind::kTranspose)) {
    return keeps_order(graph.shape(graph.operand(id)), dims_attribute(graph, id, "perm"));
  }
  if (graph.is(id, kind::kExpand)) return graph.shape(id).product() == graph.shape(graph.operand(id)).product();
  return graph.is(id, kind::kReshape);
}

Dims inverse(const Dims& perm) {
  Dims result = perm;
  for (int axis = 0; axis < perm.size(); ++axis) result[perm[axis]] = axis;
  return result;
}

Replacement merge_with_operand(Rewriter& graph, TensorId id) {
  if (graph[id].inputs.size() != 1) return std::nullopt;
  const TensorId inner = graph.operand(id);
  if (!graph.is_exact_copy(inner)) return std::nullopt;
  if (graph.is(id, kind::kTranspose) && graph.is(inner, kind::kTranspose)) {
    const Dims perm = permuted(dims_attribute(graph, inner, "perm"), dims_attribute(graph, id, "perm"));
    return graph.transpose(graph.operand(inner), perm);
  }
  if (acts_as_reshape(graph, id) && acts_as_reshape(graph, inner)) {
    return graph.reshape(graph.operand(inner), graph.shape(id));
  }
  return std::nullopt;
}

Replacement fold_into_matmul(Rewriter& graph, TensorId id) {
  const TensorId right = graph.operand(id, 1);
  if (!is_exact(graph, right, kind::kTranspose)) return std::nullopt;
  if (dims_attribute(graph, right, "perm") != swap_last_two(graph.shape(right).size())) return std::nullopt;
  Attributes attributes = graph.attributes(id);
  attributes.set_int("transpose_b", attributes.integer("transpose_b", 0) == 0 ? 1 : 0);
  std::vector<TensorId> inputs = graph[id].input_list();
  inputs[1] = graph.operand(right);
  return graph.apply(kind::kMatMul, std::move(attributes), std::move(inputs));
}

Replacement merge_movement(Rewriter& graph, TensorId id) {
  return graph.is(id, kind::kMatMul) ? fold_into_matmul(graph, id) : merge_with_operand(graph, id);
}

/// The attributes of the same step on operands that are not yet transposed by `perm`.
std::optional<Attributes> attributes_before(const Rewriter& graph, TensorId id, const Dims& perm) {
  Attributes attributes = graph.attributes(id);
  const auto reorder = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      attributes.set(name, to_ints(permuted(dims_attribute(graph, id, name), inverse(perm))));
    }
  };
  if (graph.is(id, kind::kConcat)) {
    attributes.set_int("axis", perm[attributes.integer("axis", 0)]);
  } else if (graph.is(id, kind::kPad) && graph[id].inputs.size() == 1) {
    reorder({"before", "after"});
  } else if (graph.is(id, kind::kSlice)) {
    reorder({"starts", "steps", "shape"});
  } else if (graph.is(id, kind::kReduce)) {
    Dims axes = permuted(perm, dims_attribute(graph, id, "axes"));
    if (axes.size() > 1 && attributes.text("function").starts_with("arg")) return std::nullopt;
    std::ranges::sort(axes);
    attributes.set("axes", to_ints(axes));
  } else if (!graph.is(id, kind::kElementwise)) {
    return std::nullopt;
  }
  return attributes;
}

/// The tensor that `perm` turns into this one, if that costs no work at run time.
std::optional<TensorId> before_transpose(Rewriter& graph, TensorId id, const Dims& perm) {
  if (is_exact(graph, id, kind::kTranspose) && dims_attribute(graph, id, "perm") == perm) return graph.operand(id);
  if (graph.shape(id).empty()) return id;
  if (!has_one_scale(graph[id])) return std::nullopt;
  const Dims shape = padded_to_rank(graph.shape(id), perm.size());
  const Dims back = inverse(perm);
  if (keeps_order(shape, back)) return graph.stored_like_operand(graph.reshape(id, permuted(shape, back)));
  if (graph[id].role != Role::kWeight) return std::nullopt;
  return graph.transpose(graph.reshape(id, shape), back);
}

Replacement sink_transpose(Rewriter& graph, TensorId id) {
  if (graph.is(id, kind::kTranspose)) return merge_with_operand(graph, id);
  const std::vector<TensorId> inputs = graph[id].input_list();
  const auto transposed = std::ranges::find_if(inputs, [&](TensorId input) {
    return is_exact(graph, input, kind::kTranspose) && graph.shape(input).size() == graph.shape(id).size();
  });
  if (transposed == inputs.end() || !has_one_scale(graph[id])) return std::nullopt;
  const Dims perm = dims_attribute(graph, *transposed, "perm");
  std::optional<Attributes> attributes = attributes_before(graph, id, perm);
  if (!attributes) return std::nullopt;
  std::vector<TensorId> operands;
  for (const TensorId input : inputs) {
    const std::optional<TensorId> operand = before_transpose(graph, input, perm);
    if (!operand) return std::nullopt;
    operands.push_back(*operand);
  }
  const OperatorPtr op = graph[id].op;
  const TensorId step = graph.apply(op->kind(), std::move(*attributes), std::move(operands), graph.type(id));
  copy_storage(graph[id], graph.graph()[step]);
  return graph.transpose(step, perm);
}

/// An elementwise step goes before the reshape of its operands, where it can be their producer's epilogue.
Replacement sink_reshape(Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kElementwise) || !has_one_scale(graph[id])) return merge_with_operand(graph, id);
  const Dims shape = graph.shape(id);
  std::vector<TensorId> inputs = graph[id].input_list();
  std::optional<Dims> source;
  for (TensorId& input : inputs) {
    if (graph[input].role == Role::kWeight) continue;
    if (!is_exact(graph, input, kind::kReshape) || graph.shape(input) != shape) return std::nullopt;
    input = graph.operand(input);
    if (source.value_or(graph.shape(input)) != graph.shape(input)) return std::nullopt;
    source = graph.shape(input);
  }
  for (TensorId& input : inputs) {
    if (graph[input].role != Role::kWeight) continue;
    const std::int64_t elements = graph.shape(input).product();
    input = reshape_broadcast(graph, input, shape, *source);
    if (graph.shape(input).product() != elements) return std::nullopt;
  }
  const TensorId step = graph.apply(kind::kElementwise, graph.attributes(id), std::move(inputs), graph.type(id));
  copy_storage(graph[id], graph.graph()[step]);
  return graph.reshape(step, shape);
}

double elements_moved_by(const Graph& graph, std::string_view kind) {
  double total = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.is(kind)) total += static_cast<double>(tensor.shape.product());
  }
  return total;
}

Replacement flatten_concat(Rewriter& graph, TensorId id) {
  // Past this, a chain of n nested concatenations would take time in n squared.
  constexpr std::size_t kMaxParts = 256;
  if (!graph.is(id, kind::kConcat)) return std::nullopt;
  const std::int64_t axis = graph.attributes(id).integer("axis", 0);
  std::vector<TensorId> parts;
  for (const TensorId part : graph[id].inputs) {
    if (graph.is(part, kind::kConcat) && graph.uses(part) == 1 && graph.attributes(part).integer("axis", 0) == axis &&
        (graph.is_exact_copy(part) || same_storage(graph[part], graph[id]))) {
      parts.insert(parts.end(), graph[part].inputs.begin(), graph[part].inputs.end());
    } else {
      parts.push_back(part);
    }
  }
  if (parts == graph[id].input_list() || parts.size() > kMaxParts) return std::nullopt;
  return graph.concat(parts, static_cast<int>(axis));
}

}  // namespace

Graph merge_movements(Graph graph) { return Rewriter::sweep(std::move(graph), merge_movement); }

// Whether a transpose will meet its inverse shows only at the end, so the whole sweep is a trial.
Graph cancel_transposes(Graph graph) {
  const double before = elements_moved_by(graph, kind::kTranspose);
  if (before == 0) return graph;
  Graph trial = Rewriter::sweep(graph, sink_transpose);
  return elements_moved_by(trial, kind::kTranspose) < before ? std::move(trial) : std::move(graph);
}

Graph postpone_reshapes(Graph graph) {
  Graph trial = Rewriter::sweep(graph, sink_reshape);
  const bool no_worse = elements_moved_by(trial, kind::kReshape) <= elements_moved_by(graph, kind::kReshape);
  return no_worse ? std::move(trial) : std::move(graph);
}

Graph flatten_concats(Graph graph) { return Rewriter::sweep(std::move(graph), flatten_concat); }

}  // namespace hexfit
