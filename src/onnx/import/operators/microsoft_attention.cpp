// ONNX Runtime's fused attention and rotary operators.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

using Qkv = std::array<TensorId, 3>;

/// Which keys each query sees, from lengths, from ends and starts, or from ones and zeros.
TensorId visible_keys(const NodeContext& node, int input, std::int64_t batch, std::int64_t keys) {
  Builder& builder = node.builder();
  const Dims shape = node.shape(input, 1, 4);
  refuse_if(shape.size() == 4 || (shape.size() == 1 && shape[0] != batch && shape[0] != 2 * batch),
            "a mask of shape " + to_string(shape));
  if (shape.size() > 1) {
    const TensorId mask =
        builder.reshape(node.input(input), {shape[0], 1, shape.size() == 3 ? shape[1] : 1, shape.back()});
    return builder.call("Greater", {mask, builder.integer(0)}, DType::kBool);
  }
  const auto compared = [&](std::string_view function, std::int64_t first) {
    const TensorId bound = builder.reshape(builder.slice(node.input(input), 0, first, first + batch), {batch, 1, 1, 1});
    return builder.call(function, {count_up(builder, {keys}), bound}, DType::kBool);
  };
  const TensorId before_end = compared("Less", 0);
  return shape[0] == batch ? before_end : builder.call("And", {before_end, compared("GreaterOrEqual", batch)});
}

/// The part that Attention and MultiHeadAttention share; `mask` and `bias` are positions among the node's inputs.
TensorId masked_attention(const NodeContext& node, const Qkv& qkv, std::int64_t past, int mask, int bias) {
  Builder& builder = node.builder();
  const Dims q = builder.shape(qkv[0]);
  const std::int64_t keys = builder.shape(qkv[1])[2];
  std::optional<TensorId> total = optional_input(node, bias);
  if (node.has_input(mask)) {
    const TensorId visible = visible_keys(node, mask, q[0], keys);
    total = plus(builder, total, mask_bias(builder, visible, node.real("mask_filter_value", -10000), node.type(0)));
  }
  Attributes settings = attention_settings(node);
  node.ignore({"mask_filter_value"});  // Without a mask.
  // The last query sees every key, however many are new.
  if (node.flag("unidirectional") && (q[2] == 1 || past + q[2] >= keys)) {
    settings.set_int("causal", 1).set_int("offset", q[2] == 1 ? keys - 1 : past);
  } else if (node.flag("unidirectional")) {
    const TensorId query = count_up(builder, {q[2], 1});
    const TensorId own_place = builder.call("Add", {query, builder.integer(past)});
    const TensorId earlier = builder.call("LessOrEqual", {count_up(builder, {keys}), own_place}, DType::kBool);
    const TensorId is_last = builder.call("Equal", {query, builder.integer(q[2] - 1)}, DType::kBool);
    total = plus(builder, total, mask_bias(builder, builder.call("Or", {earlier, is_last}), kMasked, node.type(0)));
  }
  return merge_heads(builder, attend(builder, settings, qkv[0], qkv[1], qkv[2], total));
}

void packed_attention(NodeContext& node) {
  refuse_if(node.flag("do_rotary"), "do_rotary");
  node.ignore({"rotary_embedding_dim"});
  refuse_if(node.flag("past_present_share_buffer"), "past_present_share_buffer");
  Builder& builder = node.builder();
  const std::int64_t third = node.shape(1, 2, 2)[1] / 3;
  const NodeContext::Ints widths = node.ints("qkv_hidden_sizes", {third, third, third});
  if (widths.size() != 3) throw BadInput("qkv_hidden_sizes must hold three numbers");
  Qkv qkv{};
  std::int64_t first = 0;
  for (int i = 0; i < 3; ++i) {
    const std::int64_t last = first + checked_elements({widths[i]});
    TensorId part = builder.matmul(node.input(0), builder.slice(node.input(1), 1, first, last));
    if (node.has_input(2)) part = builder.call("Add", {part, builder.slice(node.input(2), 0, first, last)});
    qkv[i] = split_heads(builder, part, node.integer("num_heads"));
    if (i > 0 && node.has_input(4)) {
      const TensorId past = builder.reshape(builder.slice(node.input(4), 0, i - 1, i), node.shape(4, 5, 5).sub(1, 5));
      qkv[i] = builder.concat({past, qkv[i]}, 2);
    }
    first = last;
  }
  node.set_output(0, masked_attention(node, qkv, node.has_input(4) ? node.shape(4)[3] : 0, 3, 5));
  if (!node.wants_output(1)) return;
  node.set_output(1, builder.concat({with_rank(builder, qkv[1], 5), with_rank(builder, qkv[2], 5)}, 0));
}

/// Operand `i` of MultiHeadAttention as it was given, or taken from the [B, S, H, 2 or 3, D] that packs it.
TensorId operand_of(const NodeContext& node, int i) {
  const int packed = node.rank(0) == 5 ? 0 : 1;
  if (i < packed || node.rank(packed) != 5) return node.input(i);
  const Dims shape = node.shape(packed);
  const TensorId part = node.builder().slice(node.input(packed), 3, i - packed, i - packed + 1);
  return node.builder().reshape(part, {shape[0], shape[1], shape[2] * shape[4]});
}

void multi_head_attention(NodeContext& node) {
  refuse_if(node.has_input(8) || node.has_input(9), "a shared cache buffer");
  refuse_if(node.wants_output(3), "its qk output");
  Builder& builder = node.builder();
  const std::int64_t heads = node.integer("num_heads");
  Qkv qkv{};
  std::int64_t first = 0;
  for (int i = 0; i < 3; ++i) {
    qkv[i] = operand_of(node, i);
    if (const Dims shape = builder.shape(qkv[i]); shape.size() == 3 && node.has_input(3)) {
      qkv[i] = builder.call("Add", {qkv[i], builder.slice(node.input(3), 0, first, first + shape[2])});
      first += shape[2];
    }
    if (builder.shape(qkv[i]).size() != 4) qkv[i] = split_heads(builder, qkv[i], heads);
    if (i == 0) continue;
    if (node.has_input(5 + i)) qkv[i] = builder.concat({node.input(5 + i), qkv[i]}, 2);
    node.set_output(i, qkv[i]);
  }
  node.set_output(0, masked_attention(node, qkv, node.has_input(6) ? node.shape(6, 4, 4)[2] : 0, 4, 5));
}

void microsoft_rotary_embedding(NodeContext& node) {
  refuse_if(node.flag("is_packed_batching"), "packed batching");
  node.ignore({"scale"});  // ONNX Runtime's kernels do not apply it.
  Builder& builder = node.builder();
  const Dims shape = node.shape(0, 3, 4);
  const std::int64_t table_pairs = std::max<std::int64_t>(1, node.shape(2, 2, 2)[1]);
  const std::int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const std::int64_t heads =
      node.integer("num_heads", 0) > 0 ? node.integer("num_heads") : shape[2] / (2 * table_pairs);
  const TensorId x = shape.size() == 4 ? node.input(0) : split_heads(builder, node.input(0), heads);
  TensorId positions = node.input(1);
  if (node.shape(1).product() == 1) {  // The position of the first token.
    positions = builder.call("Add", {count_up(builder, {1, builder.shape(x)[2]}), builder.reshape(positions, {1, 1})});
  }
  const auto table = [&](int input) {
    return gather_rows(builder, builder.slice(node.input(input), 1, 0, rotated > 0 ? rotated / 2 : table_pairs),
                       positions);
  };
  const TensorId cos = table(2);
  const TensorId result = rotate(builder, x, cos, table(3), node.flag("interleaved"));
  node.set_output(0, shape.size() == 3 ? merge_heads(builder, result) : result);
}

}  // namespace

void add_microsoft_attention(TranslatorTable& table) {
  table.add(kMicrosoft, "Attention", packed_attention);
  table.add(kMicrosoft, "MultiHeadAttention", multi_head_attention);
  table.add(kMicrosoft, "RotaryEmbedding", microsoft_rotary_embedding);
}

}  // namespace hexfit
