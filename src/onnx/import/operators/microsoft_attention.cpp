// ONNX Runtime's fused attention and rotary operators.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

using Qkv = std::array<TensorId, 3>;

void refuse_if(bool present, std::string_view feature) {
  if (present) throw Unsupported(fmt::format("it uses {}, which hexfit does not model", feature));
}

/// A scale of 0 stands for the usual one.
Attributes settings_of(const NodeContext& node) {
  Attributes settings;
  if (node.real("scale", 0) != 0) settings.set_real("scale", node.real("scale", 0));
  if (node.real("softcap", 0) > 0) settings.set_real("softcap", node.real("softcap", 0));
  return settings;
}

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
TensorId masked_attention(const NodeContext& node, const Qkv& qkv, int mask, int bias) {
  Builder& builder = node.builder();
  const Dims q = builder.shape(qkv[0]);
  const std::int64_t keys = builder.shape(qkv[1])[2];
  std::optional<TensorId> total = optional_input(node, bias);
  if (node.has_input(mask)) {
    const TensorId visible = visible_keys(node, mask, q[0], keys);
    total = plus(builder, total, mask_bias(builder, visible, node.real("mask_filter_value", -10000), node.type(0)));
  }
  Attributes settings = settings_of(node);
  if (node.flag("unidirectional")) settings.set_int("causal", 1).set_int("offset", keys - q[2]);
  return merge_heads(builder, attend(builder, settings, qkv[0], qkv[1], qkv[2], total));
}

void packed_attention(NodeContext& node) {
  refuse_if(node.flag("do_rotary"), "do_rotary");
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
  node.set_output(0, masked_attention(node, qkv, 3, 5));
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
  node.set_output(0, masked_attention(node, qkv, 4, 5));
}

/// GroupQueryAttention learns at run time how many rows of its cache are in use.
class GroupQuery {
 public:
  explicit GroupQuery(NodeContext& node)
      : node_(node),
        builder_(node.builder()),
        batch_(node.shape(0, 3, 3)[0]),
        tokens_(node.shape(0)[1]),
        past_(node.has_input(3) ? node.shape(3, 4, 4)[2] : 0),
        total_(node.is_known(6) ? node.known_int(6)
               : keeps_length() ? past_
                                : past_ + tokens_),
        window_(node.integer("local_window_size", -1)) {}

  void translate() {
    refuse_if(node_.has_input(11) || node_.integer("smooth_softmax", 0) == 1, "attention sinks");
    refuse_if(node_.has_input(12) || node_.has_input(13), "a quantised cache");
    refuse_if(node_.wants_output(3), "its qk output");
    auto [q, k, v] = operands();
    const TensorId used = rows_in_use();
    const TensorId positions = builder_.call("Add", {count_up(builder_, {1, tokens_}), used});
    if (node_.flag("do_rotary")) {
      const TensorId rows = node_.has_input(9) ? node_.input(9) : positions;
      const TensorId cos = gather_rows(builder_, node_.input(7), rows);
      const TensorId sin = gather_rows(builder_, node_.input(8), rows);
      for (TensorId* x : {&q, &k}) *x = rotate(builder_, *x, cos, sin, node_.flag("rotary_interleaved"));
    }
    k = cached(3, k, used, positions);
    v = cached(4, v, used, positions);
    Attributes settings = settings_of(node_);
    std::optional<TensorId> bias = optional_input(node_, 10);
    if (!in_place()) settings.set_int("causal", 1).set_int("offset", past_);
    if (!in_place() && window_ > 0) settings.set_int("window", window_);
    if (past_ > 0) {
      const TensorId visible = in_place() ? visible_in_buffer(positions) : visible_after_joining(used);
      bias = plus(builder_, bias, mask_bias(builder_, visible, kMasked, node_.type(0)));
    }
    node_.set_output(0, merge_heads(builder_, attend(builder_, settings, q, k, v, bias)));
    node_.set_output(1, k);
    node_.set_output(2, v);
  }

 private:
  /// Whether the file declares that the cache comes out as long as it went in.
  [[nodiscard]] bool keeps_length() const {
    const file::ValueInfo* present =
        node_.wants_output(1) ? node_.session().scope().declared(node_.node().outputs[1]) : nullptr;
    return past_ >= tokens_ && present != nullptr && present->shape->size() == 4 && (*present->shape)[2].value == past_;
  }
  [[nodiscard]] bool is_exact() const { return past_ > 0 && node_.session().assumptions().exact_caches(); }
  /// Whether the new rows go right after those in use: in a buffer that already has room for them, or in a copy.
  [[nodiscard]] bool in_place() const { return total_ <= past_ || is_exact(); }
  [[nodiscard]] std::int64_t buffer_rows() const { return std::max(past_, total_); }

  /// The rows in use, and zeros after them.
  [[nodiscard]] TensorId cleared(TensorId past, TensorId used) const {
    const DType type = builder_.type(past);
    const TensorId is_used = builder_.call(
        "Less", {count_up(builder_, {past_, 1}), builder_.reshape(used, {batch_, 1, 1, 1})}, DType::kBool);
    Dims rest = builder_.shape(past);
    rest[2] = buffer_rows() - past_;
    return builder_.concat(
        {builder_.call("Where", {is_used, past, builder_.scalar(0, type)}, type), zeros(builder_, rest, type)}, 2);
  }

  [[nodiscard]] Qkv operands() const {
    const std::int64_t heads = checked_elements({node_.integer("num_heads")});
    const std::int64_t kv_heads = checked_elements({node_.integer("kv_num_heads")});
    if (node_.has_input(1)) {
      return {split_heads(builder_, node_.input(0), heads), split_heads(builder_, node_.input(1), kv_heads),
              split_heads(builder_, node_.input(2), kv_heads)};
    }
    const TensorId all = split_heads(builder_, node_.input(0), heads + 2 * kv_heads);
    return {builder_.slice(all, 1, 0, heads), builder_.slice(all, 1, heads, heads + kv_heads),
            builder_.slice(all, 1, heads + kv_heads, heads + 2 * kv_heads)};
  }

  /// [B, 1]: the rows before this call's. A first prompt has none, however it is padded.
  [[nodiscard]] TensorId rows_in_use() const {
    if (total_ == tokens_) return builder_.expand(builder_.integer(0), {batch_, 1});
    const TensorId last = builder_.reshape(node_.input(5), {batch_, 1});
    return builder_.call("Max", {builder_.call("Sub", {last, builder_.integer(tokens_ - 1)}), builder_.integer(0)});
  }

  [[nodiscard]] TensorId cached(int input, TensorId rows, TensorId used, TensorId positions) const {
    if (!node_.has_input(input)) return rows;
    if (!in_place()) return builder_.concat({node_.input(input), rows}, 2);
    const TensorId places = builder_.expand(builder_.reshape(positions, {batch_, 1, tokens_, 1}), builder_.shape(rows));
    const TensorId buffer = is_exact() ? cleared(node_.input(input), used) : node_.input(input);
    return builder_.apply(kind::kScatterElements, Attributes().set_int("axis", 2), {buffer, places, rows});
  }

  [[nodiscard]] TensorId visible_in_buffer(TensorId positions) const {
    const TensorId age = builder_.call(
        "Sub", {builder_.reshape(positions, {batch_, 1, tokens_, 1}), count_up(builder_, {buffer_rows()})});
    const TensorId earlier = builder_.call("GreaterOrEqual", {age, builder_.integer(0)}, DType::kBool);
    if (window_ <= 0) return earlier;
    return builder_.call("And", {earlier, builder_.call("Less", {age, builder_.integer(window_)}, DType::kBool)});
  }

  [[nodiscard]] TensorId visible_after_joining(TensorId used) const {
    const TensorId key = count_up(builder_, {past_ + tokens_});
    const TensorId is_used = builder_.call("Less", {key, builder_.reshape(used, {batch_, 1, 1, 1})}, DType::kBool);
    return builder_.call("Or",
                         {is_used, builder_.call("GreaterOrEqual", {key, builder_.integer(past_)}, DType::kBool)});
  }

  NodeContext& node_;
  Builder& builder_;
  std::int64_t batch_;
  std::int64_t tokens_;
  std::int64_t past_;
  std::int64_t total_;
  std::int64_t window_;
};

void microsoft_rotary_embedding(NodeContext& node) {
  refuse_if(node.flag("is_packed_batching"), "packed batching");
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
  table.add(kMicrosoft, "GroupQueryAttention", [](NodeContext& node) { GroupQuery(node).translate(); });
  table.add(kMicrosoft, "RotaryEmbedding", microsoft_rotary_embedding);
}

}  // namespace hexfit
