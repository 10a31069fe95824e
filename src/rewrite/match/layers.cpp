#include "rewrite/match/layers.h"

#include <cmath>

#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

bool is_bias_of(Value bias, Value product) {
  return bias->fixed && bias->rank() >= 1 && bias->rank() <= product->rank() &&
         bias->shape.back() == product->shape.back() && bias->elements() == bias->shape.back();
}

/// Follows whichever operand of each step leads to a product of two computed tensors.
bool leads_to_scores(Value value, Attention& attention) {
  constexpr std::size_t kMostSteps = 12;
  if (!value->read_once() || value->fixed) return false;
  if (value->is("MatMul")) {
    attention.scores = value;
    return !value->input(1)->fixed && std::ranges::count_if(attention.steps, is_softmax_of_rows) == 1;
  }
  if (!(is_elementwise(value) || is_softmax_of_rows(value)) || attention.steps.size() == kMostSteps) return false;
  attention.steps.insert(attention.steps.begin(), value);
  for (const Value operand : value->node->inputs) {
    if (operand != nullptr && operand->shape == value->shape && leads_to_scores(operand, attention)) return true;
  }
  attention.steps.erase(attention.steps.begin());
  return false;
}

}  // namespace

std::optional<Linear> linear_of(Value value) {
  if (value->fixed || !is_float(value->type)) return std::nullopt;
  if (value->is("Add")) {
    const Value sums = value->input(value->input(0)->fixed ? 1 : 0);
    const Value bias = other_operand(value, sums);
    Value product = sums;
    while (is_reshape(product) && !product->is_shared()) product = product->input(0);
    if (product->is("Add") || product->is_shared() || !is_bias_of(bias, sums)) return std::nullopt;
    std::optional<Linear> linear = linear_of(product);
    if (!linear || linear->bias != nullptr || product->shape.back() != value->shape.back()) return std::nullopt;
    linear->bias = bias;
    return linear;
  }
  if (!value->is("MatMul") && !value->is("Gemm")) return std::nullopt;
  const Attributes& given = value->attributes();
  const Linear linear{value, value->input(0), value->input(1), value->input(2), given.integer("transB", 0) != 0};
  const bool plain = given.real("alpha", 1) == 1 && (given.real("beta", 1) == 1 || linear.bias == nullptr) &&
                     given.integer("transA", 0) == 0;
  const bool weighted = linear.weight->fixed && linear.weight->rank() == 2 && linear.input->rank() >= 2;
  return plain && weighted && (linear.bias == nullptr || is_bias_of(linear.bias, value)) ? std::optional(linear)
                                                                                         : std::nullopt;
}

std::optional<Attention> attention_of(Value value) {
  Attention attention{.result = value};
  if (!value->is("MatMul") || value->rank() < 3 || value->input(0)->rank() != value->rank() ||
      value->input(1)->rank() < 2)
    return std::nullopt;
  return leads_to_scores(value->input(0), attention) ? std::optional(attention) : std::nullopt;
}

std::optional<Scaled> scaled_of(Value value) {
  if ((!value->is("Mul") && !value->is("Div")) || value->fixed || !is_float(value->type)) return std::nullopt;
  const Value operand = value->input(value->is("Mul") && value->input(0)->fixed ? 1 : 0);
  const std::optional<double> number = uniform_value(other_operand(value, operand));
  if (!number || !std::isnormal(*number) || operand->shape != value->shape) return std::nullopt;
  return Scaled{operand, value->is("Mul") ? *number : 1 / *number};
}

RoundingPtr scaled_rounding(const RoundingPtr& rounding, double factor) {
  if (!rounding) return nullptr;
  return std::make_shared<Rounding>(
      Rounding{rounding->scale * factor, rounding->zero, rounding->codes, rounding->domain});
}

Value input_behind(Value value) {
  while (value->is("Cast") || value->is(kRequantize) || value->is("DequantizeLinear")) value = value->input(0);
  return value->is(kInput) ? value : nullptr;
}

std::optional<Cache> cache_of(Value value) {
  if (!value->is("Concat") || value->node->inputs.size() != 2 || value->rank() < 3 || !is_float(value->type))
    return std::nullopt;
  if (input_behind(value->input(0)) == nullptr || input_behind(value->input(1)) != nullptr || value->input(1)->fixed)
    return std::nullopt;
  return Cache{value->input(0), value->input(1), axis_of(value, 0)};
}

}  // namespace hexfit::rewrite
