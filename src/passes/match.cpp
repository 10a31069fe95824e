#include "passes/match.h"

#include <algorithm>
#include <utility>

#include "base/ranges.h"
#include "ir/ops/catalogue.h"

namespace hexfit {
namespace {

/// Whether an axis of `a` and one of `b`, two shapes of the same elements, share part of the flat index.
bool overlap(const Dims& a, int i, const Dims& b, int j) {
  return std::max(a.stride(i), b.stride(j)) < std::min(a.stride(i) * a[i], b.stride(j) * b[j]);
}

}  // namespace

ScalarCall as_call(const Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kElementwise)) return {};
  const std::vector<Instruction>& program = program_of(*graph[id].op)->instructions();
  const Instruction& last = program.back();
  if (last.source != Instruction::Source::kFunction) return {};
  ScalarCall call{.function = last.function->name};
  for (int i = 0; i < last.function->arity; ++i) {
    const Instruction& source = program[last.arguments[i]];
    if (source.source == Instruction::Source::kFunction) return {};
    if (source.source == Instruction::Source::kConstant) {
      call.arguments.push_back({.number = source.constant});
      continue;
    }
    ScalarArgument argument{.tensor = graph.operand(id, source.input)};
    if (graph.shape(*argument.tensor).product() == 1) {
      if (const auto known = graph.known(*argument.tensor)) argument.number = known->values.front();
    }
    call.arguments.push_back(argument);
  }
  return call;
}

std::optional<TensorPair> as_binary(const Rewriter& graph, TensorId id, std::string_view function) {
  const ScalarCall call = as_call(graph, id);
  if (call.function != function || !call.arguments[0].tensor || !call.arguments[1].tensor) return std::nullopt;
  return TensorPair{*call.arguments[0].tensor, *call.arguments[1].tensor};
}

std::vector<TensorPair> either_order(std::optional<TensorPair> pair) {
  if (!pair) return {};
  return {*pair, {pair->second, pair->first}};
}

std::optional<TensorId> as_unary(const Rewriter& graph, TensorId id, std::string_view function) {
  const ScalarCall call = as_call(graph, id);
  if (call.function != function || !call.arguments[0].tensor) return std::nullopt;
  return graph.shape(*call.arguments[0].tensor) == graph.shape(id) ? call.arguments[0].tensor : std::nullopt;
}

std::optional<WithNumber> with_number(const Rewriter& graph, TensorId id, std::string_view function) {
  ScalarCall call = as_call(graph, id);
  if (call.function != function) return std::nullopt;
  std::vector<ScalarArgument>& arguments = call.arguments;
  if (arguments[0].number && (function == "Add" || function == "Mul")) std::swap(arguments[0], arguments[1]);
  if (!arguments[0].tensor || !arguments[1].number || graph.shape(*arguments[0].tensor) != graph.shape(id)) {
    return std::nullopt;
  }
  return WithNumber{*arguments[0].tensor, *arguments[1].number};
}

std::optional<WithNumber> as_scaled(const Rewriter& graph, TensorId id) {
  if (!is_float(graph.type(id))) return std::nullopt;
  if (const auto product = with_number(graph, id, "Mul")) return product;
  const auto quotient = with_number(graph, id, "Div");
  if (!quotient || quotient->number == 0) return std::nullopt;
  return WithNumber{quotient->tensor, 1 / quotient->number};
}

TensorId reshape_broadcast(Rewriter& graph, TensorId x, const Dims& from, const Dims& to) {
  Dims source = padded_to_rank(graph.shape(x), from.size());
  Dims target = Dims::filled(to.size(), 1);
  for (bool grew = true; grew;) {
    grew = false;
    for (int i = 0; i < from.size(); ++i) {
      for (int j = 0; j < to.size(); ++j) {
        if (!overlap(from, i, to, j) || (source[i] > 1) == (target[j] > 1)) continue;
        source[i] = from[i];
        target[j] = to[j];
        grew = true;
      }
    }
  }
  if (source.product() != graph.shape(x).product()) x = graph.stored_like_operand(graph.expand(x, source));
  return graph.stored_like_operand(graph.reshape(x, target));
}

Replacement if_no_rounding_is_lost(const Rewriter& graph, TensorId id, Replacement fused) {
  if (!fused) return fused;
  constexpr int kDeepestPattern = 8;
  const auto walk = [&](std::vector<TensorId> level, const auto& goes_on) {
    for (int depth = 0; depth < kDeepestPattern; ++depth) {
      std::vector<TensorId> next;
      for (const TensorId one : level) {
        if (goes_on(one)) next.insert(next.end(), graph[one].inputs.begin(), graph[one].inputs.end());
      }
      sort_unique(next);
      level = std::move(next);
    }
  };
  std::vector<TensorId> kept;
  walk({*fused}, [&](TensorId one) {
    kept.push_back(one);
    return graph.uses(one) == 0 || graph.is_exact_copy(one);  // The first are new.
  });
  bool loses = false;
  walk(graph[id].input_list(), [&](TensorId one) {
    if (graph[one].role != Role::kComputed || contains(kept, one)) return false;
    loses = loses || (graph[one].rounds() && !graph.is_exact_copy(one));
    return true;
  });
  return loses ? std::nullopt : fused;
}

TensorId before_casts(const Rewriter& graph, TensorId id) {
  const auto wide_float = [&](TensorId tensor) {
    return is_float(graph.type(tensor)) && bits(graph.type(tensor)) >= 16;
  };
  while (wide_float(id)) {
    const std::optional<TensorId> source = as_unary(graph, id, "Cast");
    if (!source || !wide_float(*source)) break;
    id = *source;
  }
  return id;
}

TensorId before_reshapes(const Rewriter& graph, TensorId id) {
  while (graph.is(id, kind::kReshape)) id = graph.operand(id);
  return id;
}

Dims dims_attribute(const Rewriter& graph, TensorId id, std::string_view name) {
  return Dims(graph.attributes(id).ints(name));
}

}  // namespace hexfit
