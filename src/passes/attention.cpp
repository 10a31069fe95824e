// Attention, written out as two products and a softmax, becomes one step that never holds its scores whole.
#include <algorithm>
#include <utility>

#include "ir/ops/catalogue.h"
#include "passes/attention_match.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

Dims batch_of(const Dims& matrices) { return matrices.sub(0, matrices.size() - 2); }

Dims with_matrix(const Dims& batch, const Dims& like) { return joined(batch, like.sub(like.size() - 2, like.size())); }

TensorId bias_of(Rewriter& graph, const BiasTerm& term, DType type) {
  if (term.form == BiasTerm::Form::kAdded) return graph.scaled(term.tensor, term.number, DType::kFloat64);
  const double masked = std::max(std::min(term.number, kOverwhelmingBias), std::min(term.number, lowest(type)));
  const TensorId fill = graph.scalar(masked, type);
  const TensorId zero = graph.scalar(0, type);
  const bool where_true = term.form == BiasTerm::Form::kWhereTrue;
  return graph.call("Where", {term.tensor, where_true ? fill : zero, where_true ? zero : fill}, type);
}

std::optional<TensorId> total_bias(Rewriter& graph, const AttentionMatch& match, const Dims& scores) {
  std::optional<TensorId> total;
  for (const BiasTerm& term : match.biases) {
    const TensorId bias =
        reshape_broadcast(graph, bias_of(graph, term, graph.type(match.product)), term.scores, scores);
    total = total ? graph.call("Add", {*total, bias}) : bias;
  }
  return total;
}

/// `x` without the numbers that multiply it, which go into `scale`.
TensorId unscaled(Rewriter& graph, TensorId x, double& scale, int depth = 0) {
  if (depth == 4 || graph[x].quantization) return x;
  if (const std::optional<WithNumber> product = as_scaled(graph, x)) {
    scale *= product->number;
    return unscaled(graph, product->tensor, scale, depth + 1);
  }
  if (!graph.is(x, kind::kReshape) && !graph.is(x, kind::kTranspose)) return x;
  const TensorId inner = unscaled(graph, graph.operand(x), scale, depth + 1);
  if (inner == graph.operand(x)) return x;
  const OperatorPtr op = graph[x].op;
  return graph.apply(op->kind(), op->attributes(), {inner});
}

/// The right operand of a product, with the keys as its rows.
TensorId by_key(Rewriter& graph, TensorId right, bool transpose) {
  return transpose ? graph.stored_like_operand(graph.transpose(right, swap_last_two(graph.shape(right).size())))
                   : right;
}

/// How many neighbouring matrices of a product share one right operand.
std::int64_t sharing(const Dims& batch, const Dims& right) {
  return !batch.empty() && padded_to_rank(batch_of(right), batch.size()).back() == 1 ? batch.back() : 1;
}

/// `x` as [sequences, heads / shared, rows, columns], from a shape that broadcasts to `batch`.
TensorId as_heads(Rewriter& graph, TensorId x, Dims batch, std::int64_t heads, std::int64_t shared) {
  const Dims target = with_matrix({batch.product() / heads, heads / shared}, graph.shape(x));
  if (shared > 1) batch[batch.size() - 1] = 1;
  if (target.product() != graph.shape(x).product()) {
    x = graph.stored_like_operand(graph.expand(x, with_matrix(batch, graph.shape(x))));
  }
  return graph.stored_like_operand(graph.reshape(x, target));
}

Replacement fuse_attention(Rewriter& graph, TensorId id) {
  const std::optional<AttentionMatch> match = match_attention(graph, id);
  if (!match || match->scores_escape) return std::nullopt;
  const Dims scores = graph.shape(match->product);
  const Dims key_batch = batch_of(scores);
  const Dims value_batch = batch_of(graph.shape(id));
  if (key_batch.product() != value_batch.product() ||
      scores[scores.size() - 2] != graph.shape(id)[value_batch.size()]) {
    return std::nullopt;
  }

  double scale = match->scale;
  TensorId q = unscaled(graph, graph.operand(match->product, 0), scale);
  if (match->query_factor) q = graph.call("Mul", {q, *match->query_factor});
  const auto transposes = [&](TensorId product) { return graph.attributes(product).integer("transpose_b", 0) != 0; };
  TensorId k = unscaled(graph, graph.operand(match->product, 1), scale);
  k = by_key(graph, k, !transposes(match->product));
  const TensorId v = by_key(graph, graph.operand(id, 1), transposes(id));

  std::int64_t shared = sharing(key_batch, graph.shape(k));
  if (shared != sharing(value_batch, graph.shape(v))) shared = 1;
  // Grouped queries can come as [..., key heads, group].
  const int head_axes = std::min(key_batch.size(), shared > 1 && key_batch.size() > 2 ? 2 : 1);
  const std::int64_t heads = key_batch.sub(key_batch.size() - head_axes, key_batch.size()).product();
  std::vector<TensorId> inputs = {as_heads(graph, q, key_batch, heads, 1), as_heads(graph, k, key_batch, heads, shared),
                                  as_heads(graph, v, value_batch, heads, shared)};
  if (const auto bias = total_bias(graph, *match, with_matrix({key_batch.product() / heads, heads}, scores))) {
    inputs.push_back(*bias);
  }
  Attributes attributes;
  attributes.set_real("scale", scale);
  if (match->softcap > 0) attributes.set_real("softcap", match->softcap);
  const TensorId result = graph.apply(kind::kAttention, std::move(attributes), std::move(inputs), graph.type(id));
  if (has_one_scale(graph[id])) copy_storage(graph[id], graph.graph()[result]);
  return graph.reshape(result, graph.shape(id));
}

}  // namespace

Graph recognize_attention(Graph graph) { return Rewriter::sweep(std::move(graph), fuse_attention); }

}  // namespace hexfit
