// ONNX's own operators for transformers: Attention, RotaryEmbedding and TensorScatter.
#include <cmath>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

TensorId heads_of(const NodeContext& node, int input, std::string_view attribute) {
  node.ignore({attribute});  // At rank 4.
  if (node.shape(input, 3, 4).size() == 4) return node.input(input);
  return split_heads(node.builder(), node.input(input), node.integer(attribute));
}

/// The mask and the padding lengths as one bias. A mask that is too short hides the keys past its end.
std::optional<TensorId> attention_bias(const NodeContext& node, std::int64_t keys) {
  Builder& builder = node.builder();
  const DType type = node.type(0);
  std::optional<TensorId> bias;
  if (node.has_input(3)) {
    bias = with_rank(builder, node.input(3), 4);
    bias = node.type(3) == DType::kBool ? mask_bias(builder, *bias, kMasked, type) : builder.cast(*bias, type);
    Dims rest = builder.shape(*bias);
    rest[3] = keys - rest[3];
    if (rest[3] > 0) bias = builder.concat({*bias, builder.expand(builder.scalar(kMasked, type), rest)}, 3);
  }
  if (!node.has_input(6)) return bias;
  const TensorId lengths = builder.reshape(node.input(6), {node.shape(0)[0], 1, 1, 1});
  const TensorId visible = builder.call("Less", {count_up(builder, {keys}), lengths}, DType::kBool);
  return plus(builder, bias, mask_bias(builder, visible, kMasked, type));
}

/// Hides the keys more than `left` before a query's own place, or `right` after it; a negative bound hides none. In a
/// cache that is kept outside the node, the queries are the last rows in use.
TensorId window_bias(const NodeContext& node, std::int64_t queries, std::int64_t keys, std::int64_t past,
                     std::int64_t left, std::int64_t right) {
  Builder& builder = node.builder();
  const TensorId first =
      node.has_input(6)
          ? builder.call("Sub", {builder.reshape(node.input(6), {node.shape(0)[0], 1, 1, 1}), builder.integer(queries)})
          : builder.integer(past);
  const TensorId age =
      builder.call("Sub", {builder.call("Add", {count_up(builder, {queries, 1}), first}), count_up(builder, {keys})});
  const TensorId recent =
      builder.call("LessOrEqual", {age, builder.integer(left < 0 ? kMaxElements : left)}, DType::kBool);
  const TensorId reached =
      builder.call("GreaterOrEqual", {age, builder.integer(right < 0 ? -kMaxElements : -right)}, DType::kBool);
  return mask_bias(builder, builder.call("And", {recent, reached}), kMasked, node.type(0));
}

/// The optional fourth output. It is the whole score matrix, so it is computed apart from the attention itself.
TensorId scores_output(const NodeContext& node, const Attributes& settings, TensorId q, TensorId k,
                       std::optional<TensorId> bias) {
  Builder& builder = node.builder();
  const DType type = node.type(0);
  const Dims from = builder.shape(q);
  const std::int64_t key_heads = builder.shape(k)[1];
  const std::int64_t keys = builder.shape(k)[2];
  const auto times = [&](TensorId x, double by) {
    return builder.call("Mul", {x, builder.scalar(by, DType::kFloat64)});
  };
  const TensorId grouped = builder.reshape(q, {from[0], key_heads, from[1] / key_heads * from[2], from[3]});
  TensorId scores = builder.reshape(builder.matmul(grouped, k, true), {from[0], from[1], from[2], keys});
  scores = times(scores, settings.real("scale", 1));
  const std::int64_t mode = node.integer("qk_matmul_output_mode", 0);
  if (const double cap = settings.real("softcap", 0); cap > 0 && mode >= 1) {
    scores = times(builder.call("Tanh", {times(scores, 1 / cap)}), cap);
  }
  if (mode <= 1) return scores;
  if (bias) scores = builder.call("Add", {scores, *bias});
  if (settings.has("causal")) {
    const TensorId offset = builder.integer(settings.integer("offset", 0));
    const TensorId last_key = builder.call("Add", {count_up(builder, {from[2], 1}), offset});
    const TensorId visible = builder.call("LessOrEqual", {count_up(builder, {keys}), last_key}, DType::kBool);
    scores = builder.call("Add", {scores, mask_bias(builder, visible, kMasked, type)});
  }
  if (mode == 2) return scores;
  const TensorId weights = softmax_rows(builder, scores);
  if (!bias) return weights;
  // A query that sees no key has weights of zero.
  const TensorId best = builder.reduce("max", scores, {3});
  const TensorId is_blind = builder.call("Equal", {best, builder.scalar(kMasked, type)}, DType::kBool);
  return builder.call("Where", {is_blind, builder.scalar(0, type), weights}, type);
}

void attention(NodeContext& node) {
  Builder& builder = node.builder();
  const TensorId q = heads_of(node, 0, "q_num_heads");
  TensorId k = heads_of(node, 1, "kv_num_heads");
  TensorId v = heads_of(node, 2, "kv_num_heads");
  const std::int64_t past = node.has_input(4) ? node.shape(4, 4, 4)[2] : 0;
  if (node.has_input(4)) {
    k = builder.concat({node.input(4), k}, 2);
    v = builder.concat({node.input(5), v}, 2);
  }
  Attributes settings;
  settings.set_real("scale", node.real("scale", 1 / std::sqrt(static_cast<double>(builder.shape(q)[3]))));
  if (node.real("softcap", 0) > 0) settings.set_real("softcap", node.real("softcap", 0));
  const std::int64_t keys = builder.shape(k)[2];
  std::optional<TensorId> bias = attention_bias(node, keys);
  const bool causal = node.flag("is_causal");
  const std::int64_t left = std::min(node.integer("left_window_size", -1), kMaxElements - 1);
  const std::int64_t right = node.integer("right_window_size", -1);
  if (causal && !node.has_input(6) && (left < 0 || !node.wants_output(3))) {
    settings.set_int("causal", 1).set_int("offset", past);
    if (left >= 0) settings.set_int("window", left + 1);
  } else if (causal || left >= 0 || right >= 0) {
    bias = plus(builder, bias, window_bias(node, builder.shape(q)[2], keys, past, left, causal ? 0 : right));
  }
  const TensorId result = attend(builder, settings, q, k, v, bias);
  node.set_output(0, node.rank(0) == 3 ? merge_heads(builder, result) : result);
  node.set_output(1, k);
  node.set_output(2, v);
  node.ignore({"qk_matmul_output_mode"});  // Without that output.
  if (node.wants_output(3)) node.set_output(3, scores_output(node, settings, q, k, bias));
}

void rotary_embedding(NodeContext& node) {
  Builder& builder = node.builder();
  const TensorId x = heads_of(node, 0, "num_heads");
  const std::int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const std::int64_t pairs = (rotated > 0 ? rotated : builder.shape(x)[3]) / 2;
  const auto table = [&](int input) {
    const TensorId leading = builder.slice(node.input(input), node.rank(input) - 1, 0, pairs);
    return node.has_input(3) ? gather_rows(builder, leading, node.input(3)) : leading;
  };
  const TensorId cos = table(1);
  const TensorId result = rotate(builder, x, cos, table(2), node.flag("interleaved"));
  node.set_output(0, node.rank(0) == 3 ? merge_heads(builder, result) : result);
}

void tensor_scatter(NodeContext& node) {
  Builder& builder = node.builder();
  const Dims cache = node.shape(0, 2);
  const Dims update = node.shape(1, cache.size(), cache.size());
  const int axis = checked_axis(node.integer("axis", -2), cache.size());
  Dims along = Dims::filled(cache.size(), 1);
  along[axis] = update[axis];
  TensorId rows = count_up(builder, along);
  if (node.has_input(2)) {
    Dims per_batch = Dims::filled(cache.size(), 1);
    per_batch[0] = cache[0];
    rows = builder.call("Add", {rows, builder.reshape(node.input(2), per_batch)});
  }
  if (node.choice("mode", {"linear", "circular"}) == "circular")
    rows = builder.call("Mod", {rows, builder.integer(cache[axis])});
  node.emit(kind::kScatterElements, Attributes().set_int("axis", axis),
            {node.input(0), builder.expand(rows, update), node.input(1)});
}

}  // namespace

void add_attention(TranslatorTable& table) {
  table.add("Attention", attention);
  table.add("RotaryEmbedding", rotary_embedding);
  table.add("TensorScatter", tensor_scatter);
}

}  // namespace hexfit
