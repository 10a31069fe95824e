#include "passes/attention_match.h"

#include <cmath>

#include "ir/ops/catalogue.h"
#include "passes/match.h"

namespace hexfit {
namespace {

/// A score at or below this has no weight beside any real one. The mildest mask in use is BERT's.
constexpr double kMaskedScore = -1e4;
/// Bounds the search, which tries both sides of each sum.
constexpr int kMaxSteps = 12;

bool keeps_rows(const Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kReshape)) return false;
  const Dims from = graph.shape(graph.operand(id));
  return !from.empty() && !graph.shape(id).empty() && from.back() == graph.shape(id).back();
}

/// The operand of a step that leaves each row as it is.
std::optional<TensorId> same_rows(const Rewriter& graph, TensorId id) {
  if (keeps_rows(graph, id)) return graph.operand(id);
  return before_casts(graph, id) == id ? std::nullopt : as_unary(graph, id, "Cast");
}

bool is_key_product(const Rewriter& graph, TensorId id) {
  return graph.is(id, kind::kMatMul) && graph[graph.operand(id, 1)].role != Role::kWeight;
}

/// Walks back from the softmax to the product of queries and keys.
class ScoreWalk {
 public:
  explicit ScoreWalk(const Rewriter& graph) : graph_(graph) {}

  /// The softmax reads `so_far.scale` times `id`, plus `so_far.biases`.
  [[nodiscard]] std::optional<AttentionMatch> from(TensorId id, AttentionMatch so_far, int steps) const {
    if (steps > kMaxSteps || graph_[id].role != Role::kComputed) return std::nullopt;
    so_far.scores_escape = so_far.scores_escape || graph_.uses(id) > 1;
    if (is_key_product(graph_, id)) {
      so_far.product = id;
      return so_far;
    }
    if (const std::optional<TensorId> source = through_scalars(id, so_far)) return from(*source, so_far, steps + 1);
    if (const auto match = through_row_factor(id, so_far, steps)) return match;
    return so_far.softcap == 0 ? through_bias(id, so_far, steps) : std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<TensorId> through_scalars(TensorId id, AttentionMatch& so_far) const {
    if (const std::optional<TensorId> source = same_rows(graph_, id)) return source;
    if (const std::optional<WithNumber> product = as_scaled(graph_, id)) {
      so_far.scale *= product->number;
      return product->tensor;
    }
    if (so_far.softcap != 0 || so_far.scale <= 0) return std::nullopt;
    // A softmax ignores a shift, and a floor that only keeps masked scores finite.
    if (const auto shift = with_number(graph_, id, "Add"); shift && std::abs(shift->number) < -kMaskedScore) {
      return shift->tensor;
    }
    if (const auto floor = with_number(graph_, id, "Max"); floor && floor->number * so_far.scale <= kMaskedScore) {
      return floor->tensor;
    }
    const std::optional<TensorId> capped = as_unary(graph_, id, "Tanh");
    if (capped) so_far.softcap = so_far.scale;
    return capped;
  }

  /// A learned temperature for each head.
  [[nodiscard]] std::optional<AttentionMatch> through_row_factor(TensorId id, AttentionMatch so_far, int steps) const {
    for (const auto& [scores, factor] : either_order(as_binary(graph_, id, "Mul"))) {
      const Dims shape = graph_.shape(factor);
      if (!is_key_product(graph_, scores) || graph_.shape(scores) != graph_.shape(id)) continue;
      if (!shape.empty() && shape.back() != 1) continue;
      so_far.query_factor = factor;
      return from(scores, so_far, steps + 1);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<AttentionMatch> through_bias(TensorId id, const AttentionMatch& so_far, int steps) const {
    using Form = BiasTerm::Form;
    const auto with = [&](std::optional<TensorId> scores, Form form, TensorId tensor,
                          double number) -> std::optional<AttentionMatch> {
      if (!scores || graph_.shape(*scores) != graph_.shape(id)) return std::nullopt;
      AttentionMatch next = so_far;
      next.biases.push_back({form, tensor, number * so_far.scale, graph_.shape(id)});
      return from(*scores, next, steps + 1);
    };
    for (const auto& [scores, bias] : either_order(as_binary(graph_, id, "Add"))) {
      if (const auto match = with(scores, Form::kAdded, bias, 1)) return match;
    }
    if (const std::optional<TensorPair> difference = as_binary(graph_, id, "Sub")) {
      return with(difference->first, Form::kAdded, difference->second, -1);
    }
    const ScalarCall call = as_call(graph_, id);
    if (call.function != "Where" || !call.arguments[0].tensor) return std::nullopt;
    for (const int fill : {1, 2}) {
      const std::optional<double> number = call.arguments[fill].number;
      if (!number || !(*number * so_far.scale <= kMaskedScore)) continue;
      return with(call.arguments[3 - fill].tensor, fill == 1 ? Form::kWhereTrue : Form::kWhereFalse,
                  *call.arguments[0].tensor, *number);
    }
    return std::nullopt;
  }

  const Rewriter& graph_;
};

/// `p`, if this is Where(IsNaN(p), 0, p): a row with every key masked gives zeros, as our operator's does.
std::optional<TensorId> before_nan_guard(const Rewriter& graph, TensorId id) {
  const ScalarCall call = as_call(graph, id);
  if (call.function != "Where" || !call.arguments[0].tensor || call.arguments[1].number != 0) return std::nullopt;
  const std::optional<TensorId> tested = as_unary(graph, *call.arguments[0].tensor, "IsNaN");
  return tested == call.arguments[2].tensor ? tested : std::nullopt;
}

bool is_row_softmax(const Rewriter& graph, TensorId id) {
  return graph.is(id, kind::kNormalize) && graph.attributes(id).text("function") == "softmax" &&
         dims_attribute(graph, id, "axes") == Dims{graph.shape(id).size() - 1};
}

}  // namespace

std::optional<AttentionMatch> match_attention(const Rewriter& graph, TensorId id) {
  if (!is_key_product(graph, id) || !is_float(graph.type(id))) return std::nullopt;
  AttentionMatch start;
  TensorId weights = graph.operand(id);
  int expected_uses = 1;
  for (int steps = 0; steps <= kMaxSteps; ++steps) {
    start.scores_escape = start.scores_escape || graph.uses(weights) > expected_uses;
    if (is_row_softmax(graph, weights)) return ScoreWalk(graph).from(graph.operand(weights), start, 0);
    const std::optional<TensorId> guarded = before_nan_guard(graph, weights);
    const std::optional<TensorId> source = guarded ? guarded : same_rows(graph, weights);
    if (!source) break;
    weights = *source;
    expected_uses = guarded ? 2 : 1;
  }
  return std::nullopt;
}

}  // namespace hexfit
