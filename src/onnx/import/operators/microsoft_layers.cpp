// ONNX Runtime's fused normalisations and GELUs.
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

void skip_norm(NodeContext& node, bool centred) {
  Builder& builder = node.builder();
  const Dims row = {node.shape(0, 1).size() - 1};
  const double epsilon = node.real("epsilon", 1e-12);
  const TensorId sum = builder.call("Add", {plus_input(node, node.input(0), centred ? 4 : 3), node.input(1)});
  const TensorId scaled = normalize_rows(builder, centred ? "layer_norm" : "rms_norm", sum, node.input(2), epsilon);
  const TensorId result = centred ? plus_input(node, scaled, 3) : scaled;
  expect(builder.shape(result) == node.shape(0), "its other operands must broadcast to its input");
  node.set_output(0, result);
  node.set_output(3, sum);
  if (node.wants_output(1)) node.set_output(1, builder.cast(builder.reduce("mean", sum, row), DType::kFloat32));
  if (!node.wants_output(2)) return;
  const TensorId spread = builder.reduce(centred ? "variance" : "mean_square", builder.cast(sum, DType::kFloat32), row);
  node.set_output(2, builder.call("Rsqrt", {builder.call("Add", {spread, builder.scalar(epsilon, DType::kFloat32)})}));
}

void embed_norm(NodeContext& node) {
  Builder& builder = node.builder();
  const Dims ids = node.shape(0, 2, 2);
  if (node.integer("mask_index_type", 1) == 0) node.ignore_input(7);
  const TensorId positions = node.has_input(8) ? gather_rows(builder, node.input(3), node.input(8))
                                               : builder.slice(node.input(3), 0, 0, ids[1]);
  TensorId sum = builder.call("Add", {gather_rows(builder, node.input(2), node.input(0)), positions});
  if (node.has_input(1)) sum = builder.call("Add", {sum, gather_rows(builder, node.input(4), node.input(1))});
  const TensorId result = normalize_rows(builder, "layer_norm", sum, node.input(5), node.real("epsilon", 1e-12));
  node.set_output(0, plus_input(node, result, 6));
  node.set_output(1, node.has_input(7) ? builder.reshape(builder.reduce("sum", node.input(7), {1}), {ids[0]})
                                       : builder.expand(builder.scalar(0, DType::kInt32), {ids[0]}));
  node.set_output(2, sum);
}

Translator biased(std::string_view function) {
  return [function](NodeContext& node) {
    node.set_output(0, node.builder().call(function, {plus_input(node, node.input(0), 1)}));
  };
}

void quick_gelu(NodeContext& node) {
  Builder& builder = node.builder();
  node.set_output(0,
                  builder.call("Swish", {node.input(0), builder.scalar(node.real("alpha", 1.702), DType::kFloat32)}));
}

}  // namespace

void add_microsoft_layers(TranslatorTable& table) {
  table.add(kMicrosoft, "SkipLayerNormalization", [](NodeContext& node) { skip_norm(node, true); });
  table.add(kMicrosoft, "SkipSimplifiedLayerNormalization", [](NodeContext& node) { skip_norm(node, false); });
  table.add(kMicrosoft, "EmbedLayerNormalization", embed_norm);
  table.add(kMicrosoft, "Gelu", biased("Gelu"));
  table.add(kMicrosoft, "BiasGelu", biased("Gelu"));
  table.add(kMicrosoft, "FastGelu", biased("GeluTanh"));
  table.add(kMicrosoft, "QuickGelu", quick_gelu);
}

}  // namespace hexfit
