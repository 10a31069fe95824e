// Steps that change nothing.
#include <algorithm>
#include <utility>

#include "ir/ops/catalogue.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

bool moves_nothing(const Rewriter& graph, TensorId id) {
  if (graph[id].inputs.empty() || graph.shape(graph.operand(id)) != graph.shape(id)) return false;
  const auto all_are = [&](std::string_view name, std::int64_t value) {
    const Attributes::Ints values = graph.attributes(id).ints(name);
    return std::ranges::all_of(values, [&](std::int64_t each) { return each == value; });
  };
  if (graph.is(id, kind::kSlice)) return all_are("steps", 1);
  if (graph.is(id, kind::kPad)) return all_are("before", 0);
  if (graph.is(id, kind::kTranspose)) {
    const Dims perm = dims_attribute(graph, id, "perm");
    return std::ranges::is_sorted(perm);
  }
  return graph.is(id, kind::kReshape) || graph.is(id, kind::kExpand) || graph.is(id, kind::kConcat);
}

Replacement unchanged_operand(Rewriter& graph, TensorId id) {
  if (moves_nothing(graph, id)) return graph.operand(id);
  if (!graph.is(id, kind::kElementwise)) return std::nullopt;
  const Instruction& last = program_of(*graph[id].op)->instructions().back();
  if (last.source == Instruction::Source::kInput && graph.shape(graph.operand(id, last.input)) == graph.shape(id)) {
    return graph.operand(id, last.input);
  }
  for (const std::string_view function : {"Identity", "Cast"}) {
    const std::optional<TensorId> source = as_unary(graph, id, function);
    if (source && (function == "Identity" || graph.type(*source) == last.type)) return source;
  }
  for (const auto& [function, neutral] : {std::pair{"Mul", 1}, {"Div", 1}, {"Pow", 1}, {"Add", 0}, {"Sub", 0}}) {
    const std::optional<WithNumber> call = with_number(graph, id, function);
    if (call && call->number == neutral) return call->tensor;
  }
  return std::nullopt;
}

}  // namespace

Graph drop_identities(Graph graph) { return Rewriter::sweep(std::move(graph), unchanged_operand); }

}  // namespace hexfit
