// Layer and RMS normalisation, written out as means, squares and roots, become one step.
#include <cmath>
#include <utility>

#include "ir/ops/catalogue.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

// A task must hold the normalised axes whole. Longer ones are better left as the two passes that the file has.
constexpr std::int64_t kMaxNormalizedElements = 16384;

bool reduces_by(const Rewriter& graph, TensorId id, std::string_view function) {
  return graph.is(id, kind::kReduce) && graph.attributes(id).text("function") == function;
}

std::optional<TensorId> squared(const Rewriter& graph, TensorId id) {
  if (const auto power = with_number(graph, id, "Pow"); power && power->number == 2) return power->tensor;
  if (const auto product = as_binary(graph, id, "Mul"); product && product->first == product->second) {
    return product->first;
  }
  return as_unary(graph, id, "Square");
}

/// The squares then never exist as a tensor, which in fp16 they might overflow.
Replacement reduce_squares(Rewriter& graph, TensorId id) {
  const bool mean = reduces_by(graph, id, "mean");
  if (!mean && !reduces_by(graph, id, "sum")) return std::nullopt;
  const std::optional<TensorId> x = squared(graph, graph.operand(id));
  if (!x || !is_float(graph.type(*x)) || graph[graph.operand(id)].rounds()) return std::nullopt;
  return graph.reduce(mean ? "mean_square" : "sum_square", *x, dims_attribute(graph, id, "axes"));
}

/// `v`, if this is 1 / sqrt(v).
std::optional<TensorId> under_inverse_root(const Rewriter& graph, TensorId id) {
  if (const auto power = with_number(graph, id, "Pow"); power && power->number == -0.5) return power->tensor;
  std::optional<TensorId> root = as_unary(graph, id, "Reciprocal");
  if (const ScalarCall call = as_call(graph, id); call.function == "Div" && call.arguments[0].number == 1) {
    root = call.arguments[1].tensor;
  }
  return root ? as_unary(graph, *root, "Sqrt") : as_unary(graph, id, "Rsqrt");
}

/// `y`, if this is y - mean(y) over these axes.
std::optional<TensorId> before_centring(const Rewriter& graph, TensorId id, const Dims& axes) {
  const std::optional<TensorPair> difference = as_binary(graph, id, "Sub");
  if (!difference) return std::nullopt;
  const auto [y, mean] = *difference;
  const bool centres =
      reduces_by(graph, mean, "mean") && graph.operand(mean) == y && dims_attribute(graph, mean, "axes") == axes;
  return centres ? std::optional(y) : std::nullopt;
}

/// x / sqrt(radicand), if the radicand is x's own mean or sum of squares, perhaps plus a number.
Replacement normalized(Rewriter& graph, TensorId id, TensorId x, TensorId radicand) {
  const WithNumber sum = with_number(graph, radicand, "Add").value_or(WithNumber{radicand, 0});
  const bool mean = reduces_by(graph, sum.tensor, "mean_square");
  if (!mean && !reduces_by(graph, sum.tensor, "sum_square")) return std::nullopt;
  x = before_casts(graph, x);
  if (before_casts(graph, graph.operand(sum.tensor)) != x || graph.shape(x) != graph.shape(id)) return std::nullopt;
  const std::int64_t count = graph.shape(x).product() / graph.shape(sum.tensor).product();
  if (count > kMaxNormalizedElements || sum.number < 0 || graph[sum.tensor].rounds()) return std::nullopt;

  const Dims axes = dims_attribute(graph, sum.tensor, "axes");
  const std::optional<TensorId> uncentred = before_centring(graph, x, axes);
  const double terms = mean ? 1 : static_cast<double>(count);
  Attributes attributes;
  attributes.set("axes", to_ints(axes)).set("function", uncentred ? "layer_norm" : "rms_norm");
  attributes.set_real("epsilon", sum.number / terms);
  const TensorId result = graph.apply(kind::kNormalize, std::move(attributes),
                                      {before_casts(graph, uncentred.value_or(x))}, graph.type(id));
  return graph.scaled(result, 1 / std::sqrt(terms), DType::kFloat64);
}

Replacement recognize_norm(Rewriter& graph, TensorId id) {
  if (const std::optional<TensorPair> quotient = as_binary(graph, id, "Div")) {
    const std::optional<TensorId> radicand = as_unary(graph, quotient->second, "Sqrt");
    return radicand ? normalized(graph, id, quotient->first, *radicand) : std::nullopt;
  }
  for (const auto& [x, factor] : either_order(as_binary(graph, id, "Mul"))) {
    const std::optional<TensorId> radicand = under_inverse_root(graph, before_casts(graph, factor));
    if (const Replacement result = radicand ? normalized(graph, id, x, *radicand) : std::nullopt) return result;
  }
  return reduce_squares(graph, id);
}

}  // namespace

Graph recognize_norms(Graph graph) {
  return Rewriter::sweep(std::move(graph), [](Rewriter& all, TensorId id) {
    return if_no_rounding_is_lost(all, id, recognize_norm(all, id));
  });
}

}  // namespace hexfit
