// A causal mask that the model builds as a tensor becomes a setting of its attention. The tensor is as large as one
// head's scores and every layer reads it, so in a long prefill it would be most of what spills.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/ranges.h"
#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "passes/attention_match.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

constexpr int kDeepestMask = 8;

/// A weight, known by how it is derived: its own values may be far too many to work out.
struct LazyWeight {
  const Constant* constant = nullptr;
  Dims shape;

  [[nodiscard]] std::shared_ptr<const Patch> values() const { return cheap_values(*constant, shape.product()); }
  [[nodiscard]] Dims matrix() const { return padded_to_rank(shape, kMaxRank).sub(kMaxRank - 2, kMaxRank); }
};

/// The last step towards a weight: one scalar function, or "Identity" for a movement that keeps each matrix.
struct LastStep {
  std::string_view function;
  std::vector<LazyWeight> operands;
};

LastStep last_step(const LazyWeight& weight) {
  const Derivation* derivation = derivation_of(*weight.constant);
  if (derivation == nullptr || !derivation->op) return {};
  const Operator& op = *derivation->op;
  const auto source = [&](int i) { return LazyWeight{derivation->sources[i].get(), op.input(i)}; };
  if (op.kind() == kind::kExpand || (op.kind() == kind::kReshape && source(0).matrix() == weight.matrix())) {
    return {"Identity", {source(0)}};
  }
  const Program* program = program_of(op);
  if (program == nullptr || program->instructions().back().function == nullptr) return {};
  const Instruction& last = program->instructions().back();
  LastStep step{last.function->name};
  for (int i = 0; i < last.function->arity; ++i) {
    const Instruction& argument = program->instructions()[last.arguments[i]];
    if (argument.source != Instruction::Source::kInput) return {};
    step.operands.push_back(source(argument.input));
  }
  return step;
}

/// The values `base + row * per_row + column * per_column`.
struct Ramp {
  double base = 0;
  double per_row = 0;
  double per_column = 0;

  [[nodiscard]] Ramp plus(const Ramp& other, double sign) const {
    return {base + sign * other.base, per_row + sign * other.per_row, per_column + sign * other.per_column};
  }
};

std::optional<Ramp> as_ramp(const LazyWeight& weight, int depth) {
  const Dims matrix = weight.matrix();
  const bool is_vector = weight.shape.product() == std::max(matrix[0], matrix[1]);
  if (const std::shared_ptr<const Patch> known = is_vector ? weight.values() : nullptr) {
    const std::vector<double>& values = known->values;
    const auto breaks = [](double a, double b) { return b != a + 1; };
    if (values.empty() || std::ranges::adjacent_find(values, breaks) != values.end()) return std::nullopt;
    return Ramp{values[0], matrix[0] > 1 ? 1.0 : 0.0, matrix[1] > 1 ? 1.0 : 0.0};
  }
  const LastStep step = depth < kDeepestMask ? last_step(weight) : LastStep{};
  if (step.function == "Identity") return as_ramp(step.operands[0], depth + 1);
  if (step.function != "Add" && step.function != "Sub") return std::nullopt;
  const std::optional<Ramp> first = as_ramp(step.operands[0], depth + 1);
  const std::optional<Ramp> second = as_ramp(step.operands[1], depth + 1);
  return first && second ? std::optional(first->plus(*second, step.function == "Add" ? 1 : -1)) : std::nullopt;
}

bool is_all_true(const LazyWeight& weight) {
  const std::shared_ptr<const Patch> known = weight.values();
  return known && !contains(known->values, 0);
}

/// The offset, if in each matrix of this weight row `i` is true exactly up to column `i + offset`.
std::optional<std::int64_t> causal_offset(const LazyWeight& mask, int depth = 0) {
  const auto [function, operands] = depth < kDeepestMask ? last_step(mask) : LastStep{};
  if (function == "Identity" || function == "Cast") return causal_offset(operands[0], depth + 1);
  if (function == "And") {
    if (is_all_true(operands[0])) return causal_offset(operands[1], depth + 1);
    return is_all_true(operands[1]) ? causal_offset(operands[0], depth + 1) : std::nullopt;
  }
  const bool less = function.starts_with("Less");
  if (!less && !function.starts_with("Greater")) return std::nullopt;
  const std::optional<Ramp> larger = as_ramp(operands[less ? 1 : 0], depth);
  const std::optional<Ramp> smaller = as_ramp(operands[less ? 0 : 1], depth);
  if (!larger || !smaller) return std::nullopt;
  const Ramp margin = larger->plus(*smaller, -1);
  if (margin.per_row != 1 || margin.per_column != -1) return std::nullopt;
  return to_int64(function.ends_with("OrEqual") ? std::floor(margin.base) : std::ceil(margin.base) - 1);
}

/// Where(causal and unpadded, 0, fill)
struct CausalBias {
  std::int64_t offset = 0;
  TensorId unpadded{};  ///< [sequences or 1, 1, 1, keys]
  double fill = 0;
};

std::optional<CausalBias> as_causal_bias(Rewriter& graph, TensorId bias) {
  const Dims shape = graph.shape(bias);
  const ScalarCall call = as_call(graph, bias);
  if (call.function != "Where" || !call.arguments[0].tensor || call.arguments[1].number != 0) return std::nullopt;
  const std::optional<double> fill = call.arguments[2].number;
  if (!fill || !(*fill <= std::max(kOverwhelmingBias, lowest(graph.type(bias))))) return std::nullopt;
  for (const auto& [causal, unpadded] : either_order(as_binary(graph, *call.arguments[0].tensor, "And"))) {
    const LazyWeight mask{graph[causal].constant.get(), graph.shape(causal)};
    const Dims keys = padded_to_rank(graph.shape(unpadded), 4);
    if (mask.constant == nullptr || mask.matrix() != shape.sub(2, 4) || keys.sub(1, 4) != Dims{1, 1, shape[3]})
      continue;
    const std::optional<std::int64_t> offset = causal_offset(mask);
    if (offset && *offset >= 0 && *offset <= shape[3] - shape[2]) {
      return CausalBias{*offset, graph.reshape(unpadded, keys), *fill};
    }
  }
  return std::nullopt;
}

/// Under a finite fill, a query that sees only padding weighs all keys alike, later ones too.
TensorId with_fully_masked_rows(Rewriter& graph, TensorId result, TensorId v, const CausalBias& bias) {
  const Dims out = graph.shape(result);
  const Dims values = graph.shape(v);
  const TensorId seen =
      graph.apply(kind::kCumulative, Attributes().set_int("axis", 3), {graph.cast(bias.unpadded, DType::kInt32)});
  const TensorId per_query = graph.cast(graph.slice(seen, 3, bias.offset, bias.offset + out[2]), DType::kBool);
  const TensorId sees = graph.reshape(per_query, {graph.shape(seen)[0], 1, out[2], 1});
  const TensorId means = graph.expand(graph.reduce("mean", v, {2}), {out[0], values[1], out[1] / values[1], out[3]});
  return graph.call("Where", {sees, result, graph.reshape(means, {out[0], out[1], 1, out[3]})}, graph.type(result));
}

Replacement fold_causal_mask(Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kAttention) || graph[id].inputs.size() < 4 || graph.attributes(id).has("causal"))
    return std::nullopt;
  std::vector<TensorId> inputs = graph[id].input_list();
  // The rewrite costs one more pass over the values, which a small mask does not repay.
  if (graph.shape(inputs[3]).product() <= graph.shape(inputs[2]).product()) return std::nullopt;
  const std::optional<CausalBias> bias = as_causal_bias(graph, inputs[3]);
  if (!bias) return std::nullopt;
  const DType type = graph.type(inputs[3]);
  inputs[3] = graph.call("Where", {bias->unpadded, graph.scalar(0, type), graph.scalar(bias->fill, type)}, type);
  Attributes attributes = graph.attributes(id);
  attributes.set_int("causal", 1).set_int("offset", bias->offset);
  const TensorId result = graph.apply(kind::kAttention, std::move(attributes), inputs, graph.type(id));
  return std::isinf(bias->fill) ? result : with_fully_masked_rows(graph, result, inputs[2], *bias);
}

}  // namespace

Graph fold_causal_masks(Graph graph) { return Rewriter::sweep(std::move(graph), fold_causal_mask); }

}  // namespace hexfit
