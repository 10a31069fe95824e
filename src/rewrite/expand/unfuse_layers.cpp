// Takes apart the layers that ONNX Runtime's optimisers fuse for processors and GPUs.
#include <cmath>
#include <numbers>

#include "rewrite/expand/expansion.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::write_out {
namespace {

constexpr int kOpsetWithLayerNorm = 17;
constexpr int kOpsetWithGelu = 20;
constexpr int kOpsetWithRmsNorm = 23;

Value exact_gelu(Editor& edit, Value x) {
  return edit.unary(edit.network().opset >= kOpsetWithGelu ? "Gelu" : "com.microsoft.Gelu", x);
}

Value tanh_gelu(Editor& edit, Value x) {
  if (edit.require_opset(kOpsetWithGelu)) return edit.unary("Gelu", x, {{"approximate", "tanh"}});
  const double root = std::sqrt(2 / std::numbers::pi);
  const Value slope = shifted(edit, scaled(edit, edit.binary("Mul", x, x), 0.044715 * root), root);
  return edit.binary("Mul", x, shifted(edit, scaled(edit, edit.unary("Tanh", edit.binary("Mul", x, slope)), 0.5), 0.5));
}

struct RowNorm {
  Value result = nullptr;
  Value mean = nullptr;
  Value inverse_deviation = nullptr;
};

/// Over the last axis. `shift` may be null.
RowNorm normalized_rows(Editor& edit, Value site, Value x, Value gain, Value shift, bool centred) {
  const double epsilon = site->attributes().real("epsilon", 1e-12);
  // In float32, as squares overflow float16. If an operator does the work, nothing reads these and they are dropped.
  const Value wide = edit.cast(x, DType::kFloat32);
  const Dims row{x->rank() - 1};
  const Value mean = edit.reduce("ReduceMean", wide, row);
  const Value deviation = centred ? edit.binary("Sub", wide, mean) : wide;
  const Value variance = edit.reduce("ReduceMean", edit.binary("Mul", deviation, deviation), row);
  const Value spread = edit.unary("Sqrt", shifted(edit, variance, epsilon));
  RowNorm norm{.mean = mean, .inverse_deviation = edit.unary("Reciprocal", spread)};
  if (edit.require_opset(centred ? kOpsetWithLayerNorm : kOpsetWithRmsNorm)) {
    std::vector<Value> operands{x, gain};
    if (shift != nullptr) operands.push_back(shift);
    norm.result = edit.op(centred ? "LayerNormalization" : "RMSNormalization", operands, x->shape,
                          {{"axis", std::int64_t{-1}}, {"epsilon", static_cast<float>(epsilon)}});
  } else {
    norm.result =
        plus(edit, edit.binary("Mul", edit.cast(edit.binary("Div", deviation, spread), x->type), gain), shift);
  }
  return norm;
}

std::vector<Value> skip_norm(Editor& edit, Value site, bool centred) {
  const Value sum = plus(edit, plus(edit, site->input(0), site->input(centred ? 4 : 3)), site->input(1));
  const RowNorm norm = normalized_rows(edit, site, sum, site->input(2), centred ? site->input(3) : nullptr, centred);
  return {norm.result, norm.mean, norm.inverse_deviation, sum};
}

std::vector<Value> embedding_norm(Editor& edit, Value site) {
  const Dims& ids = site->input(0)->shape;
  const Value places = site->input(8) != nullptr ? edit.gather(site->input(3), 0, site->input(8))
                                                 : edit.slice(site->input(3), 0, 0, ids[1]);
  Value sum = plus(edit, edit.gather(site->input(2), 0, site->input(0)), places);
  if (site->input(1) != nullptr) sum = plus(edit, sum, edit.gather(site->input(4), 0, site->input(1)));
  const Value lengths = site->input(7) != nullptr
                            ? edit.reshape(edit.reduce("ReduceSum", site->input(7), {1}), {ids[0]})
                            : zeros(edit, {ids[0]}, DType::kInt32);
  return {normalized_rows(edit, site, sum, site->input(5), site->input(6), true).result, lengths, sum};
}

/// Null for an activation that is not known here.
Value with_activation(Editor& edit, Value site, Value x) {
  const Attributes& given = site->attributes();
  std::vector<double> parameters = given.reals("activation_params");
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (given.has(name)) parameters.push_back(given.real(name, 0));
  }
  return given.text("activation").empty() ? x : activated(edit, x, given.text("activation"), parameters);
}

Value unfused_product(Editor& edit, Value site) {
  const auto operand = [&](int index, std::string_view transposed) {
    const Value x = site->input(index);
    return flag(site, transposed) ? edit.transpose(x, swap_last_two(x->rank())) : x;
  };
  const std::vector operands{operand(0, "transA"), operand(1, "transB")};
  const Value product = scaled(edit, edit.op("MatMul", operands, site->shape), site->attributes().real("alpha", 1));
  if (site->input(2) == nullptr) return product;
  return plus(edit, product, scaled(edit, site->input(2), site->attributes().real("beta", 1)));
}

Value unfused_conv(Editor& edit, Value site) {
  std::vector operands{site->input(0), site->input(1)};
  if (site->input(2) != nullptr) operands.push_back(site->input(2));
  const NewAttributes window =
      copied_attributes(site, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
  return plus(edit, edit.op("Conv", operands, site->shape, window), site->input(3));
}

std::vector<Value> unfused_layer(Editor& edit, Value site) {
  const std::string_view type = site->node->opaque ? "" : microsoft_type(site);
  const Value x = site->input(0);
  if (type == "BiasGelu") return {exact_gelu(edit, plus(edit, x, site->input(1)))};
  if (type == "FastGelu") return {tanh_gelu(edit, plus(edit, x, site->input(1)))};
  if (type == "QuickGelu")
    return {edit.binary("Mul", x, edit.unary("Sigmoid", scaled(edit, x, site->attributes().real("alpha", 1.702))))};
  if (type == "SkipLayerNormalization" || type == "SkipSimplifiedLayerNormalization")
    return skip_norm(edit, site, type == "SkipLayerNormalization");
  if (type == "EmbedLayerNormalization") return embedding_norm(edit, site);
  if (type == "FusedMatMul" || type == "TransposeMatMul" || (type == "FusedGemm" && x->rank() == 2))
    return {with_activation(edit, site, unfused_product(edit, site))};
  // Between a DQ and a Q, ONNX Runtime would quantise the weights of a plain Conv.
  if (type == "FusedConv" && !(x->rounding && site->rounding))
    return {with_activation(edit, site, unfused_conv(edit, site))};
  return {};
}

}  // namespace

Rewrite unfuse_layers() {
  return {.name = "unfuse-layers",
          .summary = "take apart a GELU, a norm or a product that ONNX Runtime's optimisers fused",
          .choice = Choice::kRepair,
          .evidence = "The provider takes the parts of BiasGelu, SkipLayerNormalization and their like, but not them.",
          .apply = one_expansion<unfused_layer>};
}

}  // namespace hexfit::rewrite::write_out
