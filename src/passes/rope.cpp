// Rotary position embeddings, written out as slices, products and a concatenation, become one step.
#include <utility>

#include "ir/ops/catalogue.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

/// Evenly spaced channels, on the last axis, of every row of `source`.
struct Channels {
  TensorId source{};
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

std::optional<Channels> as_channels(const Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kSlice) || graph.shape(id).empty()) return std::nullopt;
  const Dims shape = graph.shape(id);
  const Dims steps = dims_attribute(graph, id, "steps");
  const int last = shape.size() - 1;
  if (shape.sub(0, last) != graph.shape(graph.operand(id)).sub(0, last) ||
      steps.sub(0, last) != Dims::filled(last, 1)) {
    return std::nullopt;
  }
  return Channels{graph.operand(id), dims_attribute(graph, id, "starts").back(), steps.back(), shape.back()};
}

/// The two members of every pair of channels.
struct Halves {
  TensorId first{};
  TensorId second{};
  bool interleaved = false;
};

/// The halves that this tensor puts together: side by side, or stacked on a new last axis and flattened.
std::optional<Halves> as_joined(const Rewriter& graph, TensorId id) {
  const TensorId join = before_reshapes(graph, id);
  if (!graph.is(join, kind::kConcat) || graph[join].inputs.size() != 2 || graph.shape(id).empty()) return std::nullopt;
  const Dims shape = graph.shape(join);
  const TensorId first = graph.operand(join, 0);
  const TensorId second = graph.operand(join, 1);
  if (graph.attributes(join).integer("axis", 0) != shape.size() - 1 || graph.shape(first) != graph.shape(second)) {
    return std::nullopt;
  }
  if (join == id) return Halves{first, second, false};
  if (shape.back() != 2 || graph.shape(id).back() % 2 != 0) return std::nullopt;
  return Halves{before_reshapes(graph, first), before_reshapes(graph, second), true};
}

/// The tensor of this shape whose channels the halves are.
std::optional<TensorId> split_into(Rewriter& graph, const Halves& halves, const Dims& shape) {
  const auto first = as_channels(graph, halves.interleaved ? before_reshapes(graph, halves.first) : halves.first);
  const auto second = as_channels(graph, halves.interleaved ? before_reshapes(graph, halves.second) : halves.second);
  if (!first || !second || first->source != second->source || first->first != 0 || first->count != second->count) {
    return std::nullopt;
  }
  const Dims source = graph.shape(first->source);
  const std::int64_t step = halves.interleaved ? 2 : 1;
  if (first->count > 1 && (first->step != step || second->step != step)) return std::nullopt;
  if (second->first != (halves.interleaved ? 1 : first->count)) return std::nullopt;
  const TensorId rotated = graph.slice(first->source, source.size() - 1, 0, 2 * first->count);
  if (graph.shape(rotated) == shape) return rotated;
  if (!halves.interleaved || graph.shape(rotated).product() != shape.product()) return std::nullopt;
  return graph.reshape(rotated, shape);
}

bool same_elements(const Rewriter& graph, TensorId a, TensorId b) {
  a = before_reshapes(graph, a);
  b = before_reshapes(graph, b);
  if (a == b) return true;
  return graph.is(a, kind::kSlice) && graph.is(b, kind::kSlice) && graph[a].inputs == graph[b].inputs &&
         graph[a].op->definition() == graph[b].op->definition();
}

std::optional<TensorId> negated(const Rewriter& graph, TensorId id) {
  const std::optional<WithNumber> product = as_scaled(graph, id);
  return product && product->number == -1 ? product->tensor : as_unary(graph, id, "Neg");
}

/// `width` is that of the tables.
Replacement make_rope(Rewriter& graph, TensorId x, TensorPair tables, std::int64_t width, bool interleaved,
                      DType type) {
  const Dims shape = graph.shape(x);
  std::vector<TensorId> inputs = {x};
  for (const TensorId table : {tables.first, tables.second}) {
    const Dims given = graph.shape(table);
    if (given.empty() || given.size() > shape.size() || given.back() != width) return std::nullopt;
    const Dims padded = padded_to_rank(given, shape.size());
    for (int axis = 0; axis + 1 < shape.size(); ++axis) {
      if (padded[axis] != 1 && padded[axis] != shape[axis]) return std::nullopt;
    }
    inputs.push_back(graph.stored_like_operand(graph.reshape(table, padded)));
  }
  Attributes attributes;
  if (interleaved) attributes.set_int("interleaved", 1);
  return graph.apply(kind::kRope, std::move(attributes), std::move(inputs), type);
}

/// x * cos + join(-second, first) * sin
Replacement from_rotate_half(Rewriter& graph, TensorId id, TensorPair sum) {
  const Dims shape = graph.shape(id);
  for (const auto& [rotated_half, sin] : either_order(as_binary(graph, sum.second, "Mul"))) {
    const std::optional<Halves> parts = as_joined(graph, rotated_half);
    const std::optional<TensorId> second = parts ? negated(graph, parts->first) : std::nullopt;
    if (!second || graph.shape(rotated_half) != shape) continue;
    const std::optional<TensorId> source = split_into(graph, {parts->second, *second, parts->interleaved}, shape);
    for (const auto& [x, cos] : either_order(as_binary(graph, sum.first, "Mul"))) {
      if (!source || graph.shape(x) != shape || !same_elements(graph, x, *source)) continue;
      return make_rope(graph, x, {cos, sin}, shape.back(), parts->interleaved, graph.type(id));
    }
  }
  return std::nullopt;
}

bool is_product(const Rewriter& graph, TensorId id, TensorId a, TensorId b) {
  const std::optional<TensorPair> factors = as_binary(graph, id, "Mul");
  return factors && ((factors->first == a && factors->second == b) || (factors->first == b && factors->second == a));
}

/// join(first * cos - second * sin, first * sin + second * cos)
Replacement from_joined_halves(Rewriter& graph, TensorId id, const Halves& parts) {
  const std::optional<TensorPair> real = as_binary(graph, parts.first, "Sub");
  const std::optional<TensorPair> imaginary = as_binary(graph, parts.second, "Add");
  if (!real || !imaginary) return std::nullopt;
  const Dims shape = graph.shape(id);
  Dims half = shape;
  half[half.size() - 1] /= 2;
  for (const auto& [first, cos] : either_order(as_binary(graph, real->first, "Mul"))) {
    for (const auto& [second, sin] : either_order(as_binary(graph, real->second, "Mul"))) {
      for (const auto& [a, b] : either_order(imaginary)) {
        if (!is_product(graph, a, first, sin) || !is_product(graph, b, second, cos)) continue;
        if (graph.shape(first) != half || graph.shape(second) != half) continue;
        if (const std::optional<TensorId> x = split_into(graph, {first, second, parts.interleaved}, shape)) {
          return make_rope(graph, *x, {cos, sin}, half.back(), parts.interleaved, graph.type(id));
        }
      }
    }
  }
  return std::nullopt;
}

/// join(rope(leading channels), the other channels)
Replacement from_partial(Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kConcat) || graph[id].inputs.size() != 2) return std::nullopt;
  const TensorId rope = graph.operand(id, 0);
  if (!graph.is(rope, kind::kRope) || graph.uses(rope) != 1 || graph.attributes(rope).has("rotary_dim")) {
    return std::nullopt;
  }
  const std::optional<Channels> rotated = as_channels(graph, graph.operand(rope));
  const std::optional<Channels> rest = as_channels(graph, graph.operand(id, 1));
  if (!rotated || !rest || rotated->source != rest->source || graph.shape(rest->source) != graph.shape(id) ||
      rotated->first != 0 || rotated->step != 1 || rest->first != rotated->count || rest->step != 1) {
    return std::nullopt;
  }
  Attributes attributes = graph.attributes(rope);
  attributes.set_int("rotary_dim", rotated->count);
  return graph.apply(kind::kRope, std::move(attributes), {rest->source, graph.operand(rope, 1), graph.operand(rope, 2)},
                     graph.type(id));
}

Replacement recognize(Rewriter& graph, TensorId id) {
  if (!is_float(graph.type(id))) return std::nullopt;
  for (const TensorPair& sum : either_order(as_binary(graph, id, "Add"))) {
    if (const Replacement rope = from_rotate_half(graph, id, sum)) return rope;
  }
  if (const std::optional<Halves> parts = as_joined(graph, id)) {
    if (const Replacement rope = from_joined_halves(graph, id, *parts)) return rope;
  }
  return from_partial(graph, id);
}

}  // namespace

Graph recognize_rope(Graph graph) {
  return Rewriter::sweep(
      std::move(graph), [](Rewriter& all, TensorId id) { return if_no_rounding_is_lost(all, id, recognize(all, id)); });
}

}  // namespace hexfit
