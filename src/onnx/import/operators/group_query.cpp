// ONNX Runtime's GroupQueryAttention, which learns at run time how many rows of its cache are in use.
#include <algorithm>
#include <array>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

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
        window_(node.integer("local_window_size", -1)),
        causal_(node.integer("causal", 1) != 0),
        slides_(node.flag("sliding_window_cache")) {}

  void translate() {
    refuse_features();
    auto [q, k, v] = operands();
    if (node_.has_input(kQueryNorm)) q = normalized(q, kQueryNorm, "q_norm_epsilon");
    if (node_.has_input(kKeyNorm)) k = normalized(k, kKeyNorm, "k_norm_epsilon");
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
    Attributes settings = attention_settings(node_);
    std::optional<TensorId> bias = optional_input(node_, 10);
    const bool masks_by_position = causal_ && !in_place() && !slides_;
    if (masks_by_position) settings.set_int("causal", 1).set_int("offset", past_);
    if (masks_by_position && window_ > 0) settings.set_int("window", window_);
    if (past_ > 0 || !causal_) {
      const TensorId visible =
          slides_      ? visible_in_window(used)
          : !causal_   ? compare("LessOrEqual", count_up(builder_, {buffer_rows()}), per_batch(node_.input(5)))
          : in_place() ? visible_in_buffer(positions)
                       : visible_after_joining(used);
      bias = plus(builder_, bias, mask_bias(builder_, visible, kMasked, node_.type(0)));
    }
    node_.set_output(0, merge_heads(builder_, attend(builder_, settings, q, k, v, bias)));
    node_.set_output(1, slides_ ? after_eviction(k, used) : k);
    node_.set_output(2, slides_ ? after_eviction(v, used) : v);
  }

 private:
  static constexpr int kQueryNorm = 14;
  static constexpr int kKeyNorm = 15;
  static constexpr int kQueryLengths = 16;

  void refuse_features() const {
    refuse_if(node_.has_input(11) || node_.integer("smooth_softmax", 0) == 1, "attention sinks");
    refuse_if(node_.has_input(12) || node_.has_input(13), "a quantised cache");
    refuse_if(node_.wants_output(3), "its qk output");
    refuse_if(slides_ && node_.has_input(10), "a bias with a cache that slides");
    expect(!slides_ || (window_ > 0 && window_ <= past_), "its cache must hold its local window");
    expect(causal_ || window_ <= 0, "it takes a local window only if it is causal");
    // Each of these matters only with an input or a flag that is looked at.
    node_.ignore({"k_norm_epsilon", "k_quant_type", "kv_cache_bit_width", "q_norm_epsilon", "qk_norm_epsilon",
                  "qk_output", "rotary_interleaved", "v_quant_type"});
    for (const int input : {5, 6, 7, 8, 9}) node_.ignore_input(input);
  }

  [[nodiscard]] TensorId per_batch(TensorId x) const { return builder_.reshape(x, {batch_, 1, 1, 1}); }
  [[nodiscard]] TensorId compare(std::string_view function, TensorId a, TensorId b) const {
    return builder_.call(function, {a, b}, DType::kBool);
  }

  [[nodiscard]] TensorId normalized(TensorId x, int weight, std::string_view epsilon) const {
    return normalize_rows(builder_, "rms_norm", x, node_.input(weight),
                          node_.real(epsilon, node_.real("qk_norm_epsilon", 1e-6)));
  }

  /// [B, 1]: the tokens of this call that are no padding.
  [[nodiscard]] TensorId new_rows() const {
    if (node_.has_input(kQueryLengths)) return builder_.reshape(node_.input(kQueryLengths), {batch_, 1});
    return builder_.call("Min", {tokens_in_all(), builder_.integer(tokens_)});
  }
  [[nodiscard]] TensorId tokens_in_all() const {
    return builder_.call("Add", {builder_.reshape(node_.input(5), {batch_, 1}), builder_.integer(1)});
  }

  /// How many rows a sliding cache holds after this many tokens. Once it is full, it drops as many at a time as leave a
  /// window with the next token.
  [[nodiscard]] TensorId resident(TensorId tokens) const {
    const TensorId batch = builder_.integer(past_ - window_ + 1);
    const TensorId excess =
        builder_.call("Max", {builder_.call("Sub", {tokens, builder_.integer(window_)}), builder_.integer(0)});
    return per_batch(
        builder_.call("Sub", {tokens, builder_.call("Mul", {builder_.call("Div", {excess, batch}), batch})}));
  }

  /// Of the old buffer with the new rows after it. Places count from the first new row.
  [[nodiscard]] TensorId visible_in_window(TensorId used) const {
    const TensorId row = count_up(builder_, {past_ + tokens_});
    const TensorId held = resident(used);
    const TensorId is_new = compare("GreaterOrEqual", row, builder_.integer(past_));
    const TensorId place =
        builder_.call("Sub", {row, builder_.call("Where", {is_new, builder_.integer(past_), held}, DType::kInt64)});
    const TensorId age = builder_.call("Sub", {count_up(builder_, {tokens_, 1}), place});
    const TensorId recent = builder_.call(
        "And", {compare("GreaterOrEqual", age, builder_.integer(0)), compare("Less", age, builder_.integer(window_))});
    return builder_.call("And", {recent, builder_.call("Or", {is_new, compare("Less", row, held)})});
  }

  /// The latest rows of that, moved to the front of the buffer.
  [[nodiscard]] TensorId after_eviction(TensorId joined, TensorId used) const {
    const TensorId first = builder_.call("Sub", {per_batch(new_rows()), resident(tokens_in_all())});
    const TensorId place = builder_.call("Add", {count_up(builder_, {past_, 1}), first});
    const TensorId start = builder_.call(
        "Where", {compare("Less", place, builder_.integer(0)), resident(used), builder_.integer(past_)}, DType::kInt64);
    const TensorId row =
        builder_.call("Min", {builder_.call("Add", {place, start}), builder_.integer(past_ + tokens_ - 1)});
    Dims shape = builder_.shape(joined);
    shape[2] = past_;
    return builder_.apply(kind::kGatherElements, Attributes().set_int("axis", 2),
                          {joined, builder_.expand(row, shape)});
  }

  /// Whether the file declares that the cache comes out as long as it went in.
  [[nodiscard]] bool keeps_length() const {
    const auto is_as_long = [&](int output) {
      const file::ValueInfo* present =
          node_.wants_output(output) ? node_.session().scope().declared(node_.node().outputs[output]) : nullptr;
      return present != nullptr && present->shape->size() == 4 && (*present->shape)[2].value == past_;
    };
    return past_ >= tokens_ && (is_as_long(1) || is_as_long(2));
  }
  [[nodiscard]] bool is_exact() const {
    // Old and new rows are joined only where that gives the cache its length.
    const bool grows_in_place =
        total_ > past_ && (!causal_ || node_.has_input(kQueryLengths) || total_ < past_ + tokens_);
    // A layer that caches only its window is told the whole length too, and its cache does not grow to that.
    const bool holds_all = total_ <= past_ + tokens_;
    return past_ > 0 && (grows_in_place || (holds_all && node_.session().assumptions().exact()));
  }
  /// Whether the new rows go right after those in use: in a buffer that already has room for them, or in a copy.
  [[nodiscard]] bool in_place() const { return !slides_ && (total_ <= past_ || is_exact()); }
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

  [[nodiscard]] std::array<TensorId, 3> operands() const {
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
    if (slides_ || node_.has_input(kQueryLengths)) return builder_.call("Sub", {tokens_in_all(), new_rows()});
    if (total_ == tokens_) return builder_.expand(builder_.integer(0), {batch_, 1});
    const TensorId last = builder_.reshape(node_.input(5), {batch_, 1});
    return builder_.call("Max", {builder_.call("Sub", {last, builder_.integer(tokens_ - 1)}), builder_.integer(0)});
  }

  /// The buffer with those of the new rows that are no padding; the others may not even have a place in it.
  [[nodiscard]] TensorId without_padding(TensorId buffer, TensorId rows, TensorId used) const {
    const TensorId token = builder_.call("Sub", {count_up(builder_, {buffer_rows(), 1}), per_batch(used)});
    const TensorId is_new = builder_.call(
        "And", {compare("GreaterOrEqual", token, builder_.integer(0)), compare("Less", token, per_batch(new_rows()))});
    const TensorId row = builder_.call("Where", {is_new, token, builder_.integer(0)}, DType::kInt64);
    const TensorId moved = builder_.apply(kind::kGatherElements, Attributes().set_int("axis", 2),
                                          {rows, builder_.expand(row, builder_.shape(buffer))});
    return builder_.call("Where", {is_new, moved, buffer}, builder_.type(buffer));
  }

  [[nodiscard]] TensorId cached(int input, TensorId rows, TensorId used, TensorId positions) const {
    if (!node_.has_input(input)) return rows;
    const Dims past = node_.shape(input, 4, 4);
    const Dims fresh = builder_.shape(rows);
    expect(past == Dims{fresh[0], fresh[1], past_, fresh[3]}, "its cache does not suit its keys and values");
    if (!in_place()) return builder_.concat({node_.input(input), rows}, 2);
    if (node_.has_input(kQueryLengths)) return without_padding(cleared(node_.input(input), used), rows, used);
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
  bool causal_;
  bool slides_;  ///< The cache holds only the latest rows.
};

}  // namespace

void add_group_query(TranslatorTable& table) {
  table.add(kMicrosoft, "GroupQueryAttention", [](NodeContext& node) { GroupQuery(node).translate(); });
}

}  // namespace hexfit
