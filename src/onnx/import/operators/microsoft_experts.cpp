// ONNX Runtime's mixtures of experts: MoE, and QMoE with packed integer weights.
#include <fmt/format.h>

#include <limits>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

class Mixture {
 public:
  Mixture(NodeContext& node, bool quantized)
      : node_(node), builder_(node.builder()), quantized_(quantized), count_(node.shape(1, 2, 2)[1]) {}

  void translate() {
    if (node_.flag("use_sparse_mixer")) throw Unsupported("hexfit does not model use_sparse_mixer");
    if (node_.text("quant_type", "int") != "int") throw Unsupported("only integer experts are modelled");
    if (node_.integer("weights_prepacked", 0) > 0) throw Unsupported("its weights are packed for one device's kernels");
    node_.ignore({"block_size", "swiglu_fusion"});  // Where the weights' shapes leave no choice.
    const Dims shape = node_.shape(0, 2, 3);
    const std::int64_t tokens = shape.sub(0, shape.size() - 1).product();
    logits_ = builder_.expand(node_.input(1), {tokens, count_});  // Some files give one row for all tokens.
    experts_ = choose_experts(builder_, logits_, node_.integer("k", 1));
    const TensorId x = builder_.reshape(node_.input(0), {tokens, 1, shape.back()});
    const TensorId results = project(activated(x), 1);
    node_.set_output(0, mix_experts(builder_, results, weights(), shape));
  }

 private:
  /// The position among the inputs of a projection's weights; its scales, if any, and its bias follow.
  [[nodiscard]] int position(int projection) const { return 2 + projection * (quantized_ ? 3 : 2); }

  [[nodiscard]] TensorId weights() const {
    const bool normalize = node_.flag("normalize_routing_weights");
    if (quantized_ && node_.has_input(14)) return routing_weights(builder_, node_.input(14), experts_, normalize);
    // QMoE takes its softmax over the chosen experts alone.
    return routing_weights(builder_, softmax_rows(builder_, logits_), experts_, normalize || quantized_);
  }

  [[nodiscard]] TensorId activated(TensorId x) const {
    const std::string activation = node_.text("activation_type", "relu");
    if (activation == "swiglu") return swiglu(x);
    node_.ignore({"activation_alpha", "activation_beta", "swiglu_limit"});
    TensorId y = project(x, 0);
    if (activation == "relu" || activation == "silu" || activation == "gelu") {
      y = builder_.call(activation == "relu" ? "Relu" : activation == "silu" ? "Silu" : "GeluTanh", {y});
    } else if (activation != "identity") {
      throw BadInput("its activation_type is none of relu, gelu, silu, swiglu and identity");
    }
    return node_.has_input(position(2)) ? builder_.call("Mul", {y, project(x, 2)}) : y;
  }

  [[nodiscard]] TensorId swiglu(TensorId x) const {
    const TensorId first = project(x, 0);
    const bool apart = node_.has_input(position(2));
    const TensorId gate = apart ? first : half(first, 0);
    const TensorId linear = apart ? project(x, 2) : half(first, 1);
    const auto number = [&](double value) { return builder_.scalar(value, DType::kFloat32); };
    const double limit = node_.real("swiglu_limit", std::numeric_limits<float>::max());
    const TensorId open = builder_.call(
        "Swish", {builder_.call("Min", {gate, number(limit)}), number(node_.real("activation_alpha", 1))});
    const TensorId clipped = builder_.call("Clip", {linear, number(-limit), number(limit)});
    return builder_.call("Mul", {open, builder_.call("Add", {clipped, number(node_.real("activation_beta", 0))})});
  }

  /// The gate's channels and the linear ones alternate, or with swiglu_fusion 2 follow each other.
  [[nodiscard]] TensorId half(TensorId both, int which) const {
    Dims shape = builder_.shape(both);
    shape[2] /= 2;
    if (node_.integer("swiglu_fusion", 0) == 2)
      return builder_.slice(both, 2, which * shape[2], (which + 1) * shape[2]);
    Attributes attributes;
    attributes.set("starts", to_ints({0, 0, which})).set("steps", to_ints({1, 1, 2})).set("shape", to_ints(shape));
    return builder_.apply(kind::kSlice, attributes, {both});
  }

  [[nodiscard]] TensorId project(TensorId x, int projection) const {
    const int input = position(projection);
    const std::string own_bits = fmt::format("fc{}_expert_weight_bits", projection + 1);
    const DType codes = code_type(quantized_ ? node_.integer(own_bits, node_.integer("expert_weight_bits", 4)) : 8);
    const int width = bits(codes);
    // Older files name the last two axes in the other order, and hold the same bytes.
    const std::int64_t depth = builder_.shape(x)[2];
    const std::int64_t elements = node_.shape(input, 3, 3).product() * (8 / width);
    const Dims shape = {count_, elements / std::max<std::int64_t>(1, checked_elements({count_, depth})), depth};
    if (elements == 0 || shape.product() != elements || depth * width % 8 != 0) {
      throw BadInput(fmt::format("weights of shape {} do not suit {} experts with {} inputs each",
                                 to_string(node_.shape(input)), count_, depth));
    }
    const TensorId matrices =
        quantized_ ? dequantized(projection, shape, codes) : builder_.reshape(node_.input(input), shape);
    const TensorId y = apply_experts(builder_, x, matrices, experts_);
    const int bias = input + (quantized_ ? 2 : 1);
    return node_.has_input(bias) ? builder_.call("Add", {y, gather_rows(builder_, node_.input(bias), experts_)}) : y;
  }

  [[nodiscard]] TensorId dequantized(int projection, const Dims& shape, DType codes) const {
    const int input = position(projection);
    const int zeros = 11 + projection;
    const Dims grid = {shape[0], shape[1], node_.shape(input + 1).product() / (shape[0] * shape[1])};
    Coding coding{.codes = codes,
                  .scale = builder_.reshape(node_.input(input + 1), grid),
                  .zero = builder_.scalar(1 << (bits(codes) - 1), codes),
                  .axis = 2,
                  .block_size = grid[2] > 1 ? node_.integer("block_size", shape[2] / grid[2]) : shape[2]};
    if (node_.has_input(zeros)) {
      const Dims runs = node_.rank(zeros) == 2 ? grid.sub(0, 2) : grid;
      coding.zero = builder_.reshape(unpacked(builder_, node_.input(zeros), runs, codes), grid);
    }
    const TensorId real = node_.session().quantizer().dequantize(unpacked(builder_, node_.input(input), shape, codes),
                                                                 coding, node_.type(0));
    Tensor& weight = builder_.graph()[real];
    weight.name = builder_[node_.input(input)].name;
    if (weight.quantization && !node_.has_input(zeros)) weight.quantization->side_bits = bits(node_.type(input + 1));
    return real;
  }

  NodeContext& node_;
  Builder& builder_;
  bool quantized_;
  std::int64_t count_;
  TensorId logits_{};
  TensorId experts_{};  ///< [tokens, slots]
};

}  // namespace

void add_microsoft_experts(TranslatorTable& table) {
  table.add(kMicrosoft, "MoE", [](NodeContext& node) { Mixture(node, false).translate(); });
  table.add(kMicrosoft, "QMoE", [](NodeContext& node) { Mixture(node, true).translate(); });
}

}  // namespace hexfit
