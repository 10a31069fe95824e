// Quantise and dequantise nodes, and the operators on codes, each of which is dequantise, operate, quantise.
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"

namespace hexfit {
namespace {

/// The scale at input `first`, and the zero point after it.
Coding coding_at(const NodeContext& node, int first, DType codes, std::int64_t axis) {
  const std::optional<TensorId> zero = optional_input(node, first + 1);
  return {.codes = zero ? node.type(first + 1) : codes, .scale = node.input(first), .zero = zero, .axis = axis};
}

/// The real values of input `index`, whose scale and zero point are the inputs from `first`.
TensorId real_input(NodeContext& node, int index, int first, std::int64_t axis = -1) {
  Coding coding = coding_at(node, first, node.type(index), axis);
  coding.codes = node.type(index);
  return node.session().quantizer().dequantize(node.input(index), coding, node.type(first));
}

TensorId real_input(NodeContext& node, int index) { return real_input(node, index, index + 1); }

void set_codes(NodeContext& node, TensorId real, int first, DType otherwise) {
  node.set_output(0, node.session().quantizer().quantize(real, coding_at(node, first, otherwise, -1)));
}

void set_codes(NodeContext& node, TensorId real, int first) { set_codes(node, real, first, node.type(0)); }

void quantize_linear(NodeContext& node) {
  Coding coding = coding_at(node, 1, node.dtype("output_dtype").value_or(DType::kUInt8), node.integer("axis", 1));
  coding.block_size = node.integer("block_size", 0);
  coding.saturate = node.integer("saturate", 1) != 0;
  node.set_output(0, node.session().quantizer().quantize(node.input(0), coding));
}

void dequantize_linear(NodeContext& node) {
  Coding coding = coding_at(node, 1, node.type(0), node.integer("axis", 1));
  coding.codes = node.type(0);
  coding.block_size = node.integer("block_size", 0);
  const DType type = node.dtype("output_dtype").value_or(node.type(1));
  node.set_output(0, node.session().quantizer().dequantize(node.input(0), coding, type));
}

/// An int32 bias counts in steps of the product of its operands' scales.
std::optional<TensorId> real_bias(NodeContext& node, int index, int left_scale, int right_scale) {
  if (!node.has_input(index)) return std::nullopt;
  const TensorId scale = node.builder().call("Mul", {node.input(left_scale), node.input(right_scale)});
  const Coding coding{.codes = node.type(index), .scale = scale, .axis = -1};
  return node.session().quantizer().dequantize(node.input(index), coding, node.type(left_scale));
}

void qlinear_conv(NodeContext& node) {
  const TensorId x = real_input(node, 0);
  const TensorId weights = real_input(node, 3, 4, 0);
  set_codes(node, convolve(node, x, weights, real_bias(node, 8, 1, 4)), 6);
}

void qlinear_matmul(NodeContext& node) {
  const TensorId left = real_input(node, 0, 1, -2);
  set_codes(node, numpy_matmul(node.builder(), left, real_input(node, 3)), 6);
}

void qgemm(NodeContext& node) {
  Builder& b = node.builder();
  const TensorId left = real_input(node, 0);
  const TensorId right = real_input(node, 3, 4, node.flag("transB") ? 0 : 1);
  std::optional<TensorId> bias = real_bias(node, 6, 1, 4);
  if (bias) bias = b.scaled(*bias, node.real("alpha", 1), DType::kFloat32);
  const TensorId result = gemm(node, left, right, bias);
  if (node.has_input(7)) return set_codes(node, result, 7);
  node.set_output(0, result);
}

void qlinear_binary(NodeContext& node, std::string_view function) {
  set_codes(node, node.builder().call(function, {real_input(node, 0), real_input(node, 3)}), 6);
}

void qlinear_pool(NodeContext& node, bool global) {
  Builder& b = node.builder();
  const int rank = node.shape(0, 3).size();
  const bool channels_last = node.flag("channels_last");
  TensorId x = real_input(node, 0);
  if (channels_last) x = b.transpose(x, joined({0, rank - 1}, axis_range(1, rank - 1)));
  x = global ? b.reduce("mean", x, axis_range(2, rank)) : pool(node, "average", x);
  set_codes(node, channels_last ? b.transpose(x, joined(joined({0}, axis_range(2, rank)), {1})) : x, 3);
}

void qlinear_concat(NodeContext& node) {
  std::vector<TensorId> parts;
  for (int index = 2; index < node.input_count(); index += 3) parts.push_back(real_input(node, index));
  set_codes(node, node.builder().concat(parts, checked_axis(node.integer("axis"), node.rank(2))), 0, node.type(2));
}

void qlinear_where(NodeContext& node) {
  const std::vector<TensorId> operands{node.input(0), real_input(node, 1), real_input(node, 4)};
  set_codes(node, node.builder().call("Where", operands, node.type(2)), 7, node.type(1));
}

}  // namespace

void add_quantized(TranslatorTable& table) {
  for (const std::string_view domain : {std::string_view{}, kMicrosoft}) {
    table.add(domain, "QuantizeLinear", quantize_linear);
    table.add(domain, "DequantizeLinear", dequantize_linear);
  }
  table.add("QLinearConv", qlinear_conv);
  table.add("QLinearMatMul", qlinear_matmul);
  table.add(kMicrosoft, "QGemm", qgemm);
  table.add(kMicrosoft, "QLinearAdd", [](NodeContext& node) { qlinear_binary(node, "Add"); });
  table.add(kMicrosoft, "QLinearMul", [](NodeContext& node) { qlinear_binary(node, "Mul"); });
  for (const char* name : {"Sigmoid", "LeakyRelu"}) {
    table.add(kMicrosoft, std::string("QLinear") + name,
              [name](NodeContext& node) { set_codes(node, activation(node, name, real_input(node, 0)), 3); });
  }
  table.add(kMicrosoft, "QLinearSoftmax", [](NodeContext& node) {
    set_codes(node, softmax_of(node, real_input(node, 0), "softmax", node.integer("opset", 13) < 13 ? 1 : 13), 3);
  });
  table.add(kMicrosoft, "QLinearAveragePool", [](NodeContext& node) { qlinear_pool(node, false); });
  table.add(kMicrosoft, "QLinearGlobalAveragePool", [](NodeContext& node) { qlinear_pool(node, true); });
  table.add(kMicrosoft, "QLinearConcat", qlinear_concat);
  table.add(kMicrosoft, "QLinearWhere", qlinear_where);
}

}  // namespace hexfit
