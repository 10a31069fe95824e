#include "qualcomm/support/fusions.h"

#include <algorithm>
#include <initializer_list>

#include "base/ranges.h"
#include "qualcomm/support/rules.h"

namespace hexfit::support {
namespace {

constexpr int kMostRank = 5;

void join(Node& head, std::initializer_list<Node*> others) {
  head.fused = true;
  for (Node* other : others) {
    if (other != nullptr) other->fused_into = &head;
  }
}

/// The one reader of a node's result, past a pair of Q and DQ.
Node* next_of(const Node& node) {
  Node* reader = node.output() != nullptr ? node.output()->only_reader() : nullptr;
  if (reader == nullptr || reader->type != "QuantizeLinear") return reader;
  const Node* back = read_by(reader->output(), "DequantizeLinear");
  return back != nullptr ? back->output()->only_reader() : nullptr;
}

bool is_constant_operand(const Node& node, int index) {
  return node.input(index) != nullptr && node.input(index)->constant;
}

Edge* operand_beside(const Node& node, const Edge* known) { return node.input(node.input(0) == known ? 1 : 0); }

int rank_of(const Edge* edge) { return edge != nullptr ? edge->shape().size() : 0; }

/// x * (erf(x / a) + b) * c, with the products in any order. The provider does not look at the constants.
void fuse_gelu(Node& erf) {
  Node* scaled = erf.input(0) != nullptr ? erf.input(0)->producer : nullptr;
  Node* sum = read_by(erf.output(), "Add");
  Node* product = sum != nullptr ? read_by(sum->output(), "Mul") : nullptr;
  if (scaled == nullptr || product == nullptr || (scaled->type != "Div" && scaled->type != "Mul")) return;
  const Edge* x = scaled->input(is_constant_operand(*scaled, 0) ? 1 : 0);
  const auto is_x = [&](const Edge* edge) { return edge == x; };
  const Edge* factor = operand_beside(*product, sum->output());
  Node* half = made_by(factor, "Mul");
  if (half == nullptr || std::ranges::none_of(half->inputs, is_x)) {
    half = read_by(product->output(), "Mul");
    if (half == nullptr || (factor != x && std::ranges::none_of(half->inputs, is_x))) return;
  }
  erf.type = "Gelu";
  for (Node* step : {scaled, sum, product, half}) step->fused_into = &erf;
}

/// ONNX Runtime makes one operator of a layer norm that is written out, and the NPU takes that at fewer ranks.
void fuse_layer_norm(Node& divide) {
  constexpr int kFirstOpsetWithLayerNorm = 17;
  const Node* centred = made_by(divide.input(0), "Sub");
  const Edge* step = divide.input(1);
  for (const std::string_view type : {"Sqrt", "Add", "ReduceMean", "Pow"}) {
    const Node* maker = made_by(step, type);
    step = maker != nullptr ? maker->input(0) : nullptr;
  }
  const Node* scaled = read_by(divide.output(), "Mul");
  if (centred == nullptr || step != divide.input(0) || made_by(centred->input(1), "ReduceMean") == nullptr) return;
  if (scaled != nullptr && read_by(scaled->output(), "Add") != nullptr &&
      divide.file->opset >= kFirstOpsetWithLayerNorm)
    divide.type = "LayerNormalization";
}

void fuse_batch_norm(Node& norm) {
  Node* before = norm.input(0) != nullptr ? norm.input(0)->producer : nullptr;
  if (before == nullptr || !before->type.starts_with("Conv") || norm.input(0)->only_reader() != &norm) return;
  const auto is_fixed = [](const Edge* edge) { return edge == nullptr || edge->constant; };
  if (std::all_of(before->inputs.begin() + 1, before->inputs.end(), is_fixed) &&
      std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_fixed))
    norm.fused_into = before;
}

/// With its bias it becomes a Gemm between two reshapes, at any rank.
void fuse_linear_layer(Node& product) {
  Node* sum = read_by(product.output(), "Add");
  if (sum == nullptr || rank_of(product.input(0)) != kMostRank || !product.output()->is_real()) return;
  if (is_constant_operand(product, 1) && rank_of(product.input(1)) == 2 &&
      rank_of(operand_beside(*sum, product.output())) == 1)
    join(product, {sum});
}

bool only_reshapes(const Node* node) {
  return node != nullptr && node->fused_into == nullptr &&
         (node->type == "Reshape" || node->type == "Squeeze" || node->type == "Unsqueeze" || node->type == "Flatten");
}

/// The first axis of extent 1 on both sides must keep its place. Otherwise only a space-to-depth is known.
bool transposes_at_rank_5(const Dims& from, const Dims& perm, const Dims& image, const Dims& result) {
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 || from[static_cast<int>(perm[axis])] != 1) continue;
    if (perm[axis] == axis) return true;
    break;
  }
  const bool shuffles = perm == Dims{0, 1, 3, 5, 2, 4} || perm == Dims{0, 3, 5, 1, 2, 4};
  return shuffles && image.size() == 4 && result.size() == 4 && from[3] == from[5] && from.sub(0, 2) == image.sub(0, 2);
}

/// Reshapes in a row become one, and so do transposes. What is then a reshape, a transpose at rank 6 and a reshape may
/// be done at rank 5.
void fuse_high_rank(Node& first) {
  if (!only_reshapes(&first) || rank_of(first.input(0)) > kMostRank || rank_of(first.output()) <= kMostRank) return;
  std::vector<Node*> chain{&first};
  const auto extend_by_reshapes = [&] {
    while (rank_of(chain.back()->output()) > kMostRank && only_reshapes(chain.back()->output()->only_reader()))
      chain.push_back(chain.back()->output()->only_reader());
  };
  extend_by_reshapes();
  if (const Dims from = chain.back()->output()->shape(); from.size() == kMostRank + 1) {
    Dims perm = axis_range(0, from.size());
    Node* next = next_of(*chain.back());
    for (; next != nullptr && next->type == "Transpose"; next = next_of(*next)) {
      const Attributes::Ints order = next->attributes().ints("perm", {5, 4, 3, 2, 1, 0});
      if (std::ssize(order) != from.size() || !next->output()->sized()) return;
      perm = permuted(perm, Dims(order));
      chain.push_back(next);
    }
    if (!only_reshapes(next) || chain.back()->type != "Transpose") return;
    chain.push_back(next);
    extend_by_reshapes();
    if (!transposes_at_rank_5(from, perm, first.input(0)->shape(), chain.back()->output()->shape())) return;
  }
  if (rank_of(chain.back()->output()) > kMostRank || chain.back()->output()->opened_by != nullptr) return;
  for (Node* step : chain) {
    Node* quantize = read_by(step->output(), "QuantizeLinear");
    if (step != chain.back() && quantize != nullptr) join(first, {quantize, quantize->output()->only_reader()});
    if (step != &first) join(first, {step});
  }
}

/// The integer product of a dynamically quantised layer, with its Cast and its two Muls, is run in float.
bool fuse_integer_product(Node& product, const Node& quantize) {
  if ((product.type != "MatMulInteger" && product.type != "ConvInteger") || !is_constant_operand(product, 1))
    return false;
  Node* cast = read_by(product.output(), "Cast");
  Node* scaled = cast != nullptr ? read_by(cast->output(), "Mul") : nullptr;
  Node* scales = scaled != nullptr ? made_by(operand_beside(*scaled, cast->output()), "Mul") : nullptr;
  if (scales == nullptr || !contains(scales->inputs, quantize.outputs[1])) return false;
  join(product, {cast, scaled, scales});
  return true;
}

void fuse_dynamic_quantization(Node& quantize) {
  if (quantize.outputs.size() != 3 || quantize.output() == nullptr) return;
  if (Node* back = read_by(quantize.output(), "DequantizeLinear")) return join(quantize, {back});
  bool all = !quantize.output()->is_output;
  for (Node* reader : quantize.output()->readers) all = fuse_integer_product(*reader, quantize) && all;
  quantize.fused = all;
}

}  // namespace

void fuse(RuntimeGraph& graph, const Chip& chip) {
  for (Node& node : graph.nodes()) {
    if (node.output() == nullptr || node.output()->opened_by != nullptr) continue;
    if (node.type == "Erf") fuse_gelu(node);
    if (node.type == "Div") fuse_layer_norm(node);
    if (node.type == "BatchNormalization") fuse_batch_norm(node);
    if (node.type == "MatMul" && chip.fp16) fuse_linear_layer(node);
    if (node.type == "DynamicQuantizeLinear" && chip.fp16) fuse_dynamic_quantization(node);
    fuse_high_rank(node);
  }
}

}  // namespace hexfit::support
