#include "rewrite/match/affine.h"

#include "rewrite/match/layers.h"
#include "rewrite/match/ties.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

bool is_float_weight(Value value) { return value == nullptr || (value->fixed && !value->is("DequantizeLinear")); }

/// The one axis of `value` along which a weight that is broadcast to it varies.
std::optional<int> varying_axis(Value weight, Value value) {
  const Dims shape = padded_to_rank(weight->shape, value->rank());
  const auto axis = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
  return weight->elements() > 1 && shape[axis] == weight->elements() ? std::optional(axis) : std::nullopt;
}

std::optional<Affine> affine_of_batch_norm(Editor& edit, Value value) {
  const std::vector<Value>& inputs = value->node->inputs;
  const auto is_plain = [&](Value weight) {
    return is_float_weight(weight) && weight->type == value->type && weight->rank() == 1;
  };
  // A narrower type loses epsilon, and may not hold the scale.
  if (bits(value->type) < 32 || !tied_axes(value, 1) || !std::all_of(inputs.begin() + 1, inputs.end(), is_plain))
    return std::nullopt;
  const Value variance =
      edit.binary("Add", inputs[4], edit.scalar(value->attributes().real("epsilon", 1e-5), value->type));
  const Value scale = edit.binary("Div", inputs[1], edit.op("Sqrt", {variance}, variance->shape));
  return Affine{inputs[0], 1, scale, edit.binary("Sub", inputs[2], edit.binary("Mul", inputs[3], scale))};
}

/// `weight` times a scale that lies along its axis `axis`.
Value scaled_along(Editor& edit, Value weight, int axis, Value scale) {
  if (scale == nullptr) return weight;
  if (weight->node->made && uniform_value(weight) == 1) return scale;
  return edit.binary("Mul", weight,
                     edit.reshape(scale, joined(scale->shape, Dims::filled(weight->rank() - 1 - axis, 1))));
}

Value new_bias(Editor& edit, Value bias, const Affine& affine) {
  if (bias == nullptr || (bias->node->made && uniform_value(bias) == 0))
    return affine.shift != nullptr ? affine.shift : bias;
  const Value scaled = scaled_along(edit, edit.reshape(bias, {bias->elements()}), 0, affine.scale);
  return affine.shift != nullptr ? edit.binary("Add", scaled, affine.shift) : scaled;
}

/// For a layer whose second operand is a weight with the channels first, and whose third may be a bias.
Value with_new_weights(Editor& edit, Value layer, const Affine& affine) {
  if (!is_float_weight(layer->input(1)) || !is_float_weight(layer->input(2))) return nullptr;
  std::vector<Value> operands{layer->input(0), scaled_along(edit, layer->input(1), 0, affine.scale)};
  if (const Value bias = new_bias(edit, layer->input(2), affine)) operands.push_back(bias);
  return edit.like(layer, operands, layer->shape);
}

Value with_new_columns(Editor& edit, Value layer, const Linear& linear, const Affine& affine) {
  const bool is_own_bias = linear.bias == nullptr && affine.scale == nullptr;
  if (is_own_bias || !is_float_weight(linear.weight) || !is_float_weight(linear.bias)) return nullptr;
  const Value weight = scaled_along(edit, linear.weight, linear.transposed ? 0 : 1, affine.scale);
  const Value bias = new_bias(edit, linear.bias, affine);
  const Value product = linear.product;
  if (product->is("Gemm") && bias != nullptr)
    return edit.reshape(edit.like(product, {linear.input, weight, bias}, product->shape, {{"beta", 1.0F}}),
                        layer->shape);
  const Value sums = edit.like(product, {linear.input, weight}, product->shape);
  return edit.reshape(bias != nullptr ? edit.binary("Add", sums, bias) : sums, layer->shape);
}

Value absorbed_at(Editor& edit, Value value, const Affine& affine, bool (*accepts)(Value)) {
  if (value->is_shared() || value->rounding || value->fixed) return nullptr;
  if (is_reshape(value) || value->is("Transpose")) {
    const std::optional<std::vector<int>> tied = tied_axes(value, affine.axis);
    const Value inner =
        tied ? absorbed_at(edit, value->input(0), {nullptr, (*tied)[0], affine.scale, affine.shift}, accepts) : nullptr;
    return inner != nullptr ? resized(edit, value, {inner}, value->shape) : nullptr;
  }
  if (!accepts(value)) return nullptr;
  if (value->is("Conv")) return affine.axis == 1 ? with_new_weights(edit, value, affine) : nullptr;
  if (affine.axis != value->rank() - 1) return nullptr;
  if (const std::optional<Linear> linear = linear_of(value)) return with_new_columns(edit, value, *linear, affine);
  const bool is_norm = value->is("LayerNormalization") || (value->is("RMSNormalization") && affine.shift == nullptr);
  const bool per_channel = is_norm && axis_of(value, -1) == affine.axis &&
                           value->input(1)->shape == Dims{value->shape.back()} && value->node->outputs.size() == 1 &&
                           (value->input(2) == nullptr || value->input(2)->shape == value->input(1)->shape);
  return per_channel && value->input(1)->type == value->type ? with_new_weights(edit, value, affine) : nullptr;
}

}  // namespace

std::optional<Affine> affine_of(Editor& edit, Value value) {
  if (value->fixed || value->rounding || !is_float(value->type)) return std::nullopt;
  if (value->is("BatchNormalization")) return affine_of_batch_norm(edit, value);
  const bool commutes = value->is("Mul") || value->is("Add");
  if (!commutes && !value->is("Div") && !value->is("Sub")) return std::nullopt;
  const Value operand = value->input(commutes && value->input(0)->fixed ? 1 : 0);
  const Value given = other_operand(value, operand);
  const std::optional<int> axis =
      is_float_weight(given) && operand->shape == value->shape ? varying_axis(given, value) : std::nullopt;
  if (!axis) return std::nullopt;
  const Value weight = edit.reshape(given, {given->elements()});
  if (value->is("Mul")) return Affine{operand, *axis, weight};
  if (value->is("Div")) return Affine{operand, *axis, edit.op("Reciprocal", {weight}, weight->shape)};
  return Affine{operand, *axis, nullptr, value->is("Add") ? weight : edit.op("Neg", {weight}, weight->shape)};
}

Value absorbed(Editor& edit, const Affine& affine, bool (*accepts)(Value layer)) {
  return affine.operand->read_once() ? absorbed_at(edit, edit.current(affine.operand), affine, accepts) : nullptr;
}

}  // namespace hexfit::rewrite
