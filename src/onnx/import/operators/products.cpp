// Matrix products and determinants.

#include "ir/ops/catalogue.h"
#include "onnx/document/onnx_file.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

TensorId swap_last_axes(Builder& b, TensorId x) { return b.transpose(x, swap_last_two(b.shape(x).size())); }

/// ONNX Runtime's product with transposes and a factor.
void fused_matmul(NodeContext& node) {
  Builder& b = node.builder();
  if (node.flag("transBatchA") || node.flag("transBatchB")) {
    throw Unsupported("it transposes batch axes", "pass the model as it was before ONNX Runtime optimised it");
  }
  const TensorId left = node.flag("transA") ? swap_last_axes(b, node.input(0)) : node.input(0);
  const TensorId product = numpy_matmul(b, left, node.input(1), node.flag("transB"));
  node.set_output(0, b.scaled(product, node.real("alpha", 1), DType::kFloat32));
}

void fused_gemm(NodeContext& node) {
  Builder& b = node.builder();
  std::vector<TensorId> operands{gemm(node, node.input(0), node.input(1), optional_input(node, 2))};
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (node.has(name)) operands.push_back(b.scalar(node.real(name, 0), DType::kFloat32));
  }
  node.set_output(0, b.call(node.text("activation", "Identity"), operands));
}

}  // namespace

TensorId numpy_matmul(Builder& b, TensorId left, TensorId right, bool transpose_right) {
  const Dims left_shape = b.shape(left);
  const Dims right_shape = b.shape(right);
  if (left_shape.size() == 1) left = b.reshape(left, {1, left_shape[0]});
  if (right_shape.size() == 1) right = b.reshape(right, {right_shape[0], 1});
  const TensorId product = b.matmul(left, right, transpose_right && right_shape.size() > 1);
  const Dims shape = b.shape(product);
  Dims added;
  if (left_shape.size() == 1) added.push_back(shape.size() - 2);
  if (right_shape.size() == 1) added.push_back(shape.size() - 1);
  return b.reshape(product, without_axes(shape, added));
}

TensorId gemm(NodeContext& node, TensorId left, TensorId right, std::optional<TensorId> addend) {
  Builder& b = node.builder();
  constexpr int kFirstOpsetWithBatches = 29;
  const Dims shape = b.shape(left);
  const bool batches = node.node().domain.empty() && node.opset() >= kFirstOpsetWithBatches;
  // Old exporters leave the flattening before a dense layer to it.
  if (shape.size() > 2 && !batches) left = b.reshape(left, {shape[0], shape.sub(1).product()});
  if (node.flag("transA") && (shape.size() > 1 || !batches)) left = swap_last_axes(b, left);
  const TensorId product =
      batches ? numpy_matmul(b, left, right, node.flag("transB")) : b.matmul(left, right, node.flag("transB"));
  const TensorId result = b.scaled(product, node.real("alpha", 1), DType::kFloat32);
  const double beta = node.real("beta", 1);
  return addend && beta != 0 ? b.call("Add", {result, b.scaled(*addend, beta, DType::kFloat32)}) : result;
}

void add_products(TranslatorTable& table) {
  table.add("MatMul",
            [](NodeContext& node) { node.set_output(0, numpy_matmul(node.builder(), node.input(0), node.input(1))); });
  table.add("Gemm", [](NodeContext& node) {
    node.set_output(0, gemm(node, node.input(0), node.input(1), optional_input(node, 2)));
  });
  table.add(kMicrosoft, "FusedMatMul", fused_matmul);
  table.add(kMicrosoft, "TransposeMatMul", fused_matmul);
  table.add(kMicrosoft, "FusedGemm", fused_gemm);
  table.add("Det", [](NodeContext& node) { node.emit(kind::kDeterminant, {}, node.inputs(1)); });
}

}  // namespace hexfit
