// Dynamic quantisation: integer products whose scales are found at run time. The tensors around them stay float.
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"

namespace hexfit {
namespace {

void warn_of_form(const NodeContext& node) {
  node.warn(
      "dynamic_quantization",
      "the model is quantised dynamically, a form made for CPUs: its activations stay float, and their scales are "
      "found at run time",
      "for the NPU, quantise the float model statically, to QDQ");
}

/// The uint8 coding that spans the values of `x` and 0.
Coding measured_coding(Builder& b, TensorId x) {
  const Dims axes = axis_range(0, b.shape(x).size());
  const TensorId least = b.reshape(b.reduce("min", x, axes), {});
  const TensorId most = b.reshape(b.reduce("max", x, axes), {});
  Program span;
  const int low = span.call("Min", {span.input(0), span.constant(0)});
  const int high = span.call("Max", {span.input(1), span.constant(0)});
  const int range = span.call("Cast", {span.call("Sub", {high, low})});
  const int step = span.call("Div", {range, span.constant(255)});
  span.call("Where", {span.call("Equal", {range, span.constant(0)}, DType::kBool), span.constant(1), step});
  const TensorId scale = b.elementwise(span, {least, most});

  Program origin;
  const int below = origin.call("Neg", {origin.call("Min", {origin.input(0), origin.constant(0)})});
  origin.call("SaturateCast", {origin.call("Cast", {origin.call("Div", {below, origin.input(1)})})}, DType::kUInt8);
  return {.codes = DType::kUInt8, .scale = scale, .zero = b.elementwise(origin, {least, scale}, DType::kUInt8)};
}

void dynamic_quantize(NodeContext& node) {
  warn_of_form(node);
  const Coding coding = measured_coding(node.builder(), node.input(0));
  node.set_output(0, node.session().quantizer().quantize(node.input(0), coding));
  node.set_output(1, coding.scale);
  node.set_output(2, *coding.zero);
}

/// Input `index` as real numbers, with the zero point at input `zero` and the scale, if any, at input `scale`.
TensorId real_operand(NodeContext& node, int index, std::optional<int> scale, int zero, std::int64_t axis) {
  Builder& b = node.builder();
  const std::optional<TensorId> origin = optional_input(node, zero);
  const TensorId step =
      scale ? node.input(*scale) : b.expand(b.scalar(1, DType::kFloat32), origin ? b.shape(*origin) : Dims{});
  const Coding coding{.codes = node.type(index), .scale = step, .zero = origin, .axis = axis};
  return node.session().quantizer().dequantize(node.input(index), coding, b.type(step));
}

/// The sums are whole numbers that a narrow float could not hold.
void set_sums(NodeContext& node, TensorId sums) {
  Graph& graph = node.builder().graph();
  for (TensorId id = sums;; id = graph[id].inputs[0]) {
    graph[id].type = graph[id].stored = DType::kInt32;
    if (!graph[id].op || !graph[id].op->only_moves_data()) break;
  }
  node.set_output(0, sums);
}

void matmul_integer(NodeContext& node) {
  const TensorId left = real_operand(node, 0, std::nullopt, 2, -2);
  set_sums(node, numpy_matmul(node.builder(), left, real_operand(node, 1, std::nullopt, 3, -1)));
}

void conv_integer(NodeContext& node) {
  const TensorId x = real_operand(node, 0, std::nullopt, 2, 1);
  set_sums(node, convolve(node, x, real_operand(node, 1, std::nullopt, 3, 0), std::nullopt));
}

void set_product(NodeContext& node, TensorId left, TensorId right, int bias) {
  node.set_output(0, plus_input(node, numpy_matmul(node.builder(), left, right), bias));
}

void matmul_integer_to_float(NodeContext& node) {
  const TensorId left = real_operand(node, 0, 2, 4, -2);
  set_product(node, left, real_operand(node, 1, 3, 5, -1), 6);
}

void dynamic_quantize_matmul(NodeContext& node) {
  warn_of_form(node);
  Quantizer& quantizer = node.session().quantizer();
  const Coding coding = measured_coding(node.builder(), node.input(0));
  const TensorId left = quantizer.dequantize(quantizer.quantize(node.input(0), coding), coding, node.type(0));
  set_product(node, left, real_operand(node, 1, 2, 3, -1), 4);
}

}  // namespace

void add_dynamic_quantized(TranslatorTable& table) {
  table.add("DynamicQuantizeLinear", dynamic_quantize);
  table.add("MatMulInteger", matmul_integer);
  table.add("ConvInteger", conv_integer);
  table.add(kMicrosoft, "MatMulIntegerToFloat", matmul_integer_to_float);
  table.add(kMicrosoft, "DynamicQuantizeMatMul", dynamic_quantize_matmul);
}

}  // namespace hexfit
