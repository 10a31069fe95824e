// GELU, written out as x * (1 + erf(x / sqrt(2))) / 2, becomes one function.
#include <cmath>
#include <numbers>
#include <utility>

#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

/// What is scaled by `factor` to give this tensor. A file may hold the factor in 16 bits.
std::optional<TensorId> scaled_by(const Rewriter& graph, TensorId id, double factor) {
  const std::optional<WithNumber> scaled = as_scaled(graph, id);
  const bool matches = scaled && std::abs(scaled->number / factor - 1) < 2e-4 && !graph[scaled->tensor].rounds();
  return matches ? std::optional(scaled->tensor) : std::nullopt;
}

/// Whether `gate` is 1 + erf(x / sqrt(2)).
bool is_gate_of(const Rewriter& graph, TensorId gate, TensorId x) {
  const std::optional<WithNumber> sum = with_number(graph, gate, "Add");
  const std::optional<TensorId> argument = sum && sum->number == 1 ? as_unary(graph, sum->tensor, "Erf") : std::nullopt;
  return argument && !graph[gate].rounds() && !graph[sum->tensor].rounds() && !graph[*argument].rounds() &&
         scaled_by(graph, *argument, 1 / std::numbers::sqrt2) == x;
}

/// The half may go on the product, on x or on the gate.
Replacement recognize_gelu(Rewriter& graph, TensorId id) {
  const std::optional<TensorId> whole = scaled_by(graph, id, 0.5);
  for (const auto& [first, second] : either_order(as_binary(graph, whole.value_or(id), "Mul"))) {
    const std::optional<TensorId> halved = whole ? first : scaled_by(graph, first, 0.5);
    if (!halved || (!whole && graph[first].rounds())) continue;
    if (is_gate_of(graph, second, *halved)) return graph.call("Gelu", {*halved}, graph.type(id));
    if (is_gate_of(graph, *halved, second)) return graph.call("Gelu", {second}, graph.type(id));
  }
  return std::nullopt;
}

}  // namespace

Graph recognize_activations(Graph graph) { return Rewriter::sweep(std::move(graph), recognize_gelu); }

}  // namespace hexfit
