// A linear layer becomes a 1x1 convolution, with its tokens folded into 8 rows so that they fill the NPU's blocks:
//
//     [1,224,768] -> Reshape [1,8,28,768] -> Transpose -> Conv -> Transpose -> Reshape
//
// ONNX Runtime cancels the transposes against its own. The reshapes pass the norms and activations between two layers,
// and cancel too.
#include "base/ranges.h"
#include "rewrite/match/layers.h"
#include "rewrite/match/ties.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

constexpr std::int64_t kBlockRows = 8;

Dims as_image(const Dims& shape) {
  if (shape.size() == 4 && shape[1] > 1) return shape;
  const std::int64_t tokens = shape.product() / shape.back();
  const std::int64_t rows = tokens % kBlockRows == 0 ? kBlockRows : 1;
  return {1, rows, tokens / rows, shape.back()};
}

/// The real values of a quantised weight by plain operators, which ONNX Runtime folds as it does not fold a DQ.
Value real_values(Editor& edit, Value weight) {
  const DType type = weight->type;
  Value codes = edit.cast(edit.reshape(weight->input(0), {weight->elements()}), type);
  if (weight->input(2) != nullptr) codes = edit.binary("Sub", codes, edit.cast(weight->input(2), type));
  return edit.binary("Mul", codes, weight->input(1));
}

/// A quantised convolution takes its bias as int32, in steps of its input's scale times its weight's. Null if that
/// might not hold it.
Value integer_bias(Editor& edit, const Linear& linear) {
  const Value bias = linear.bias;
  if (!is_quantized_weight(bias)) return nullptr;
  if (bias->input(0)->type == DType::kInt32 && linear.product->input(2) == bias)
    return edit.reshape(bias, {bias->elements()});
  const std::shared_ptr<const Patch> own_scales = known_values(bias->input(1));
  const std::shared_ptr<const Patch> scales = known_values(linear.weight->input(1));
  if (!own_scales || !scales) return nullptr;
  const DType codes = bias->input(0)->type;
  const auto steps = mapped(scales->values, [&](double scale) { return scale * linear.input->rounding->scale; });
  if (!(std::ranges::max(own_scales->values) * (highest(codes) - lowest(codes)) <
        std::ranges::min(steps) * highest(DType::kInt32)))
    return nullptr;
  const Dims grid = steps.size() == 1 ? Dims{} : Dims{std::ssize(steps)};
  const Value step = edit.constant(grid, bias->type, steps);
  const Value counts = edit.op("Round", {edit.binary("Div", real_values(edit, bias), step)}, {bias->elements()});
  const Value zero = edit.constant(grid, DType::kInt32, std::vector<double>(steps.size()));
  return edit.like(bias, {edit.cast(counts, DType::kInt32), step, zero}, {bias->elements()},
                   {{"axis", std::int64_t{0}}});
}

bool can_be_conv(const Linear& linear, Value result) {
  if (linear.weight->is("DequantizeLinear")) {
    const int axis = is_quantized_weight(linear.weight) ? scale_axis(linear.weight) : 2;
    return (axis < 0 || axis == (linear.transposed ? 0 : 1)) && linear.input->rounding && result->rounding;
  }
  return !linear.input->rounding && (result->type == DType::kFloat32 || result->type == DType::kFloat16);
}

Value as_conv(Editor& edit, Value value, const Context& context) {
  const std::optional<Linear> linear = linear_of(value);
  if (!linear || !can_be_conv(*linear, value)) return nullptr;
  // Tokens that do not fold leave seven rows of each block empty.
  if (!context.forced && as_image(value->shape)[1] == 1) return nullptr;
  Value bias = linear->bias;
  if (bias != nullptr) {
    bias = linear->input->rounding ? integer_bias(edit, *linear) : edit.reshape(bias, {bias->elements()});
    if (bias == nullptr) return nullptr;
  }
  edit.name_after(linear->product);
  const Value image =
      edit.transpose(edit.reshape(edit.current(linear->input), as_image(linear->input->shape)), {0, 3, 1, 2});
  const Value rows = linear->transposed ? linear->weight : edit.transpose(linear->weight, {1, 0});
  std::vector<Value> operands{image, edit.reshape(rows, joined(rows->shape, {1, 1}))};
  if (bias != nullptr) operands.push_back(bias);
  Dims shape = image->shape;
  shape[1] = value->shape.back();
  const Value conv = edit.op("Conv", operands, shape, {{"kernel_shape", Attributes::Ints{1, 1}}});
  return edit.reshape(edit.transpose(conv, {0, 2, 3, 1}), value->shape);
}

/// A step on rows, computed on the folded form of an operand that a rewrite has unfolded.
Value on_folded_tokens(Editor& edit, Value value) {
  if (value->fixed || value->rank() < 2 || value->node->inputs.empty()) return nullptr;
  const int last = value->rank() - 1;
  const bool is_norm = (value->is("LayerNormalization") || value->is("RMSNormalization")) &&
                       axis_of(value, -1) == last && tied_axes(value, 0);
  const bool is_mean = reduced_axes(value) == Dims{last} && value->input(0)->rank() == value->rank();
  if (!is_norm && !is_mean && !is_elementwise(value)) return nullptr;
  std::vector<Value> operands = mapped(value->node->inputs, [&](Value input) { return edit.current(input); });
  if (is_mean) operands.resize(1);
  const auto has_the_rows = [&](Value operand) {
    return operand->rank() == value->rank() && operand->shape.sub(0, last) == value->shape.sub(0, last);
  };
  const auto is_unfolded = [&](Value operand) {
    return operand != nullptr && operand->node->made && is_reshape(operand) && has_the_rows(operand) &&
           operand->input(0)->shape == as_image(operand->shape);
  };
  if (std::ranges::none_of(operands, is_unfolded)) return nullptr;
  for (Value& operand : operands) {
    if (operand == nullptr ||
        (operand->fixed && operand->rank() <= 4 && operand->elements() == padded_to_rank(operand->shape, 4).back()))
      continue;
    if (!has_the_rows(operand)) return nullptr;
    operand = edit.reshape(operand, as_image(operand->shape));
  }
  NewAttributes axes;
  if (is_norm) axes = {{"axis", std::int64_t{-1}}};
  if (is_mean) axes = {{"axes", Attributes::Ints{3}}};
  return edit.reshape(edit.like(value, operands, as_image(value->shape), axes), value->shape);
}

Network with_convolutions(const Network& network, const Context& context) {
  const Network converted = one_pass<as_conv>(network, context);
  return converted.sites > network.sites ? apply_uncounted(converted, on_folded_tokens) : converted;
}

}  // namespace

Rewrite linear_as_conv() {
  return {.name = "linear-as-conv",
          .summary = "write linear layers as 1x1 convolutions, on tokens folded into 8 rows",
          .choice = Choice::kWithItsGroup,
          .bias = {.in_float = 1.2, .quantized = 0.9},
          .evidence = "Four layers of ViT-B at 16 bits, padded and with a branch for each head: 2.19 to 1.88 ms.",
          .apply = with_convolutions};
}

}  // namespace hexfit::rewrite
