// alpha A B + beta C is a plain Gemm if B and C are weights that can take their factors. Otherwise it is a MatMul, and
// the rest follows it.
#include <algorithm>
#include <cmath>

#include "rewrite/network/operators.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

constexpr int kFirstOpsetWithoutBias = 11;

/// A quantised weight keeps its codes.
Value weight_times(Editor& edit, Value weight, double factor) {
  if (factor == 1) return weight;
  if (!is_quantized_weight(weight)) return edit.binary("Mul", weight, factor);
  std::vector<Value> operands = weight->node->inputs;
  operands[1] = edit.binary("Mul", operands[1], factor);
  return edit.like(weight, operands, weight->shape);
}

/// The step of an int32 bias is that of the input times that of the weight, so it follows alpha.
Value bias_times(Editor& edit, Value bias, double alpha, double beta) {
  if (!is_quantized_weight(bias) || bias->input(0)->type != DType::kInt32 || alpha == beta)
    return weight_times(edit, bias, beta);
  std::vector<Value> operands = bias->node->inputs;
  const Value counts = edit.binary("Mul", edit.cast(operands[0], DType::kFloat64), beta / alpha);
  operands[0] = edit.cast(edit.unary("Round", counts), DType::kInt32);
  return weight_times(edit, edit.like(bias, operands, bias->shape), alpha);
}

bool can_take(Value weight, double factor) {
  return weight->fixed && (!weight->is("DequantizeLinear") || (is_quantized_weight(weight) && factor > 0));
}

/// Whether its counts start at zero, and after `bias_times` are still int32.
bool keeps_its_counts(Value bias, double factor) {
  if (!is_quantized_weight(bias) || bias->input(0)->type != DType::kInt32) return true;
  if (bias->input(2) != nullptr && uniform_value(bias->input(2)).value_or(1) != 0) return false;
  const std::shared_ptr<const Patch> counts = known_values(bias->input(0));
  const auto fits = [&](double count) { return std::abs(count * factor) < highest(DType::kInt32); };
  return !counts || std::ranges::all_of(counts->values, fits);
}

Value product_then_rest(Editor& edit, Value value, const Context& context, double alpha, double beta, Value bias) {
  const auto operand = [&](int index, std::string_view flag) {
    return value->attributes().integer(flag, 0) != 0 ? edit.transpose(value->input(index), {1, 0})
                                                     : value->input(index);
  };
  Value product = edit.matmul(operand(0, "transA"), operand(1, "transB"));
  if (value->rounding) {
    const Interval sum = range_of(value);
    const Interval shift = bias != nullptr ? range_of(bias) : Interval{};
    const auto [least, most] = std::minmax({beta * shift.low, beta * shift.high});
    const auto [low, high] = std::minmax({(sum.low - most) / alpha, (sum.high - least) / alpha});
    product = edit.rounded(product, covering({low, high}, *value->rounding));
  }
  Formula f(edit, value, context);
  const Term scaled = f.of(product) * alpha;
  return f.result(bias != nullptr ? scaled + f.of(bias) * beta : scaled);
}

Value without_factors(Editor& edit, Value value, const Context& context) {
  if (!value->is("Gemm") || value->fixed || !is_float(value->type)) return nullptr;
  const double alpha = value->attributes().real("alpha", 1);
  const double beta = value->attributes().real("beta", 1);
  const Value bias = beta != 0 ? value->input(2) : nullptr;
  if ((alpha == 1 && beta == 1) || !can_take(value->input(1), alpha) ||
      (bias != nullptr && !(can_take(bias, beta) && keeps_its_counts(bias, beta / alpha))) ||
      (bias == nullptr && edit.network().opset < kFirstOpsetWithoutBias))
    return product_then_rest(edit, value, context, alpha, beta, bias);
  std::vector<Value> operands{value->input(0), weight_times(edit, value->input(1), alpha)};
  if (bias != nullptr) operands.push_back(bias_times(edit, bias, alpha, beta));
  return edit.like(value, operands, value->shape, {{"alpha", 1.0F}, {"beta", 1.0F}});
}

}  // namespace

Rewrite plain_gemm() {
  return {.name = "plain-gemm",
          .summary = "move a Gemm's factors into its weights, or out of it",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves a Gemm to the CPU unless alpha and beta are 1.",
          .apply = one_repair<without_factors>};
}

}  // namespace hexfit::rewrite::restate
