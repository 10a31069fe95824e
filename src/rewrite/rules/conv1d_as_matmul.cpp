// A convolution along one axis is an image of one row to the NPU, and its blocks are 8 rows high. Written as a linear
// layer on each position's window, it and the activation after it fill their blocks:
//
//     [C,L] -> Transpose [L,C] -> Pad -> a Slice for each tap -> Concat [L,taps x C] -> MatMul -> Transpose
#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// Each step of the window beyond its stride is one more copy of the input.
constexpr std::int64_t kMostCopies = 8;

/// Rows of `stride` positions. A window is then whole rows and perhaps the start of one more, with no strided slice.
Value windows_of(Editor& edit, Value conv, std::int64_t stride, std::int64_t dilation) {
  const Dims& from = conv->input(0)->shape;
  const std::int64_t taps = conv->input(1)->shape[2];
  const std::int64_t count = conv->shape[2];
  const std::int64_t before = conv->attributes().ints("pads", {0, 0})[0];
  const std::int64_t length = (count + (ceil_div(taps, stride) - 1) * dilation) * stride;
  const std::int64_t kept = std::min(from[2], length - before);
  if (kept <= 0) return nullptr;
  Value rows = edit.slice(edit.transpose(edit.current(conv->input(0)), {0, 2, 1}), 1, 0, kept);
  if (kept < length)
    rows = edit.move("Pad", rows, {from[0], length, from[1]},
                     {{"pads", Attributes::Ints{0, before, 0, 0, length - before - kept, 0}}});
  rows = edit.reshape(rows, {from[0], length / stride, stride * from[1]});
  std::vector<Value> parts;
  for (std::int64_t row = 0; row * stride < taps; ++row)
    parts.push_back(edit.slice(
        rows,
        {{0, row * dilation, 0}, {from[0], row * dilation + count, std::min(stride, taps - row * stride) * from[1]}}));
  return edit.concat(parts, 2);
}

Value as_matmul(Editor& edit, Value conv) {
  if (!conv->is("Conv") || conv->rank() != 3 || conv->fixed || !conv->input(1)->fixed ||
      conv->input(1)->is("DequantizeLinear"))
    return nullptr;
  const Attributes& given = conv->attributes();
  const std::int64_t stride = given.ints("strides", {1})[0];
  const std::int64_t dilation = given.ints("dilations", {1})[0];
  const Dims& filters = conv->input(1)->shape;
  if (given.integer("group", 1) != 1 || given.text("auto_pad", "NOTSET") != "NOTSET" || (stride > 1 && dilation > 1) ||
      ceil_div(filters[2], stride) > kMostCopies || conv->input(0)->rounding || conv->rounding)
    return nullptr;
  const Value windows = windows_of(edit, conv, stride, dilation);
  if (windows == nullptr) return nullptr;
  const Value weight = edit.reshape(edit.transpose(conv->input(1), {2, 1, 0}), {filters[2] * filters[1], filters[0]});
  const Value sums = edit.op("MatMul", {windows, weight}, permuted(conv->shape, {0, 2, 1}));
  return edit.transpose(conv->input(2) != nullptr ? edit.binary("Add", sums, conv->input(2)) : sums, {0, 2, 1});
}

/// An elementwise step, before the transpose that ends such a layer.
Value on_positions(Editor& edit, Value value) {
  if (!is_elementwise(value) || value->rank() != 3 || value->fixed) return nullptr;
  const Dims perm{0, 2, 1};
  std::vector<Value> operands = mapped(value->node->inputs, [&](Value input) { return edit.current(input); });
  const auto is_turned = [&](Value operand) {
    return operand != nullptr && operand->node->made && operand->is("Transpose") && perm_of(operand) == perm;
  };
  if (std::ranges::none_of(operands, is_turned)) return nullptr;
  for (Value& operand : operands) {
    if (operand == nullptr || operand->elements() == 1) continue;
    operand = is_turned(operand) ? operand->input(0)
                                 : edit.transpose(edit.reshape(operand, padded_to_rank(operand->shape, 3)), perm);
  }
  return edit.transpose(edit.like(value, operands, permuted(value->shape, perm)), perm);
}

Network with_matmuls(const Network& network, const Context&) {
  const Network converted = apply_rule(network, as_matmul);
  return converted.sites > network.sites ? apply_uncounted(converted, on_positions) : converted;
}

}  // namespace

Rewrite conv1d_as_matmul() {
  return {.name = "conv1d-as-matmul",
          .summary = "write a convolution along one axis as a linear layer on its windows",
          .evidence = "Whisper-tiny's encoder: 30.4 to 19.7 ms.",
          .apply = with_matmuls};
}

}  // namespace hexfit::rewrite
