// Scales, shifts and batch norms go into the weights of the layer before them. The scale of attention, wherever the
// exporter put it, first moves to the queries, and from there through the rotary embedding into their projection.
#include <map>
#include <ranges>

#include "base/ranges.h"
#include "onnx/write/fold_constants.h"
#include "rewrite/match/affine.h"
#include "rewrite/match/layers.h"
#include "rewrite/match/ties.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// `factor` is positive if `x` is quantised.
Value multiplied(Editor& edit, Value x, double factor) {
  if (is_quantized_weight(x)) {
    std::vector<Value> operands = x->node->inputs;
    const std::shared_ptr<const Patch> scales = known_values(operands[1]);
    operands[1] = scales ? edit.constant(operands[1]->shape, operands[1]->type,
                                         mapped(scales->values, [&](double one) { return one * factor; }))
                         : edit.binary("Mul", operands[1], edit.scalar(factor, operands[1]->type));
    return edit.like(x, operands, x->shape);
  }
  if (!x->rounding) return edit.rounded(edit.binary("Mul", x, edit.scalar(factor, x->type)), nullptr);
  const Rounding& grid = *x->rounding;
  const Value number =
      edit.dequantized({}, {highest(grid.codes)}, {factor / highest(grid.codes), 0, grid.codes, grid.domain}, x->type);
  return edit.rounded(edit.binary("Mul", x, number), scaled_rounding(x->rounding, factor));
}

Scaled without_scale(Value value) {
  return value->read_once() ? scaled_of(value).value_or(Scaled{value}) : Scaled{value};
}

Value with_scaled_queries(Editor& edit, Value value) {
  const Scaled outer = scaled_of(value).value_or(Scaled{value});
  const Value product = outer.operand;
  if (!product->is("MatMul") || product->input(0)->fixed || product->input(1)->fixed ||
      (product != value && !product->read_once()))
    return nullptr;
  const Scaled queries = without_scale(product->input(0));
  const Scaled keys = without_scale(product->input(1));
  const double factor = outer.factor * queries.factor * keys.factor;
  if ((outer.factor == 1 && keys.factor == 1) || factor <= 0 || factor > 1) return nullptr;
  const Value scaled = multiplied(edit, queries.operand, factor);
  return edit.like(product, {scaled, keys.operand}, value->shape, value->rounding);
}

/// The operands that, multiplied by a number, multiply `value` by it. Of two factors it takes a weight, or else `side`.
std::vector<int> carriers_of(Value value, int side) {
  const auto count = static_cast<int>(value->node->inputs.size());
  if (is_reshape(value) || value->is("Transpose") || value->is("Slice") || value->is("Neg")) return {0};
  if (value->is("Mul") || value->is("MatMul")) return {value->input(1)->fixed ? 1 : value->input(0)->fixed ? 0 : side};
  if (value->is("Conv") || value->is("Gemm")) return value->input(2) != nullptr ? std::vector{1, 2} : std::vector{1};
  if (!value->is("Add") && !value->is("Sub") && !value->is("Concat")) return {};
  const Dims all = axis_range(0, std::min(count, kMaxRank));
  return count <= kMaxRank ? std::vector<int>(all.begin(), all.end()) : std::vector<int>{};
}

/// The values from `root` back to weights that all take the factor, last first. Empty if something else reads one.
std::vector<Value> scaled_values(Value root, int side) {
  constexpr std::size_t kMostValues = 24;
  std::map<std::pair<int, int>, std::pair<Value, std::size_t>> open{
      {root->node->order, {root, 1}}};  // And its scaled reads.
  std::vector<Value> values;
  while (!open.empty()) {
    const auto [value, reads] = open.extract(std::prev(open.end())).mapped();
    const std::vector<int> carriers = carriers_of(value, side);
    if (carriers.empty() || value->is_output || reads < value->readers.size() || values.size() == kMostValues)
      return {};
    values.push_back(value);
    for (const int index : carriers) {
      const Value operand = value->input(index);
      const bool is_stuck = operand->is("DequantizeLinear")
                                ? !is_quantized_weight(operand)
                                : operand->elements() > kMostFoldedElements && !operand->read_once();
      if (operand->fixed && is_stuck) return {};
      if (!operand->fixed) ++open.try_emplace(operand->node->order, operand, 0).first->second.second;
    }
  }
  return values;
}

Value with_scaled_weights(Editor& edit, Value value) {
  const std::optional<Scaled> scaled = scaled_of(value);
  if (!scaled || (scaled->factor < 0 && scaled->operand->rounding)) return nullptr;
  for (const int side : {0, 1}) {
    const std::vector<Value> values = scaled_values(scaled->operand, side);
    std::unordered_map<Value, Value> results;
    for (const Value step : values | std::views::reverse) {
      std::vector<Value> operands = step->node->inputs;
      for (const int index : carriers_of(step, side))
        operands[index] =
            operands[index]->fixed ? multiplied(edit, operands[index], scaled->factor) : results.at(operands[index]);
      results[step] = edit.like(step, operands, step->shape, scaled_rounding(step->rounding, scaled->factor));
    }
    if (!values.empty()) return results.at(scaled->operand);
  }
  return nullptr;
}

Value with_affine_in_weights(Editor& edit, Value value) {
  const std::optional<Affine> affine = affine_of(edit, value);
  return affine ? absorbed(edit, *affine, [](Value) { return true; }) : nullptr;
}

Network with_folded_scales(const Network& network, const Context&) {
  const Network moved = apply_rule(network, with_scaled_queries);
  // The first round may put one factor into another, which the second then takes along.
  const Network folded =
      apply_uncounted(apply_rule(with_sites(moved, network.sites), with_scaled_weights), with_scaled_weights);
  return apply_rule(with_sites(folded, std::max(moved.sites, folded.sites)), with_affine_in_weights);
}

}  // namespace

Rewrite fold_scales() {
  return {.name = "fold-scales",
          .summary = "fold scales, biases and batch norms into weights",
          .choice = Choice::kUnlessSlower,
          .evidence = "LeViT: 1.48 to 1.38 ms.",
          .apply = with_folded_scales};
}

}  // namespace hexfit::rewrite
