// The fused attention operators of ONNX and of ONNX Runtime, as MatMul, Softmax and MatMul.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "rewrite/expand/expansion.h"
#include "rewrite/expand/heads.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::write_out {
namespace {

using Qkv = std::array<Value, 3>;

Value bias_from_position(Editor& edit, const Qkv& qkv, std::int64_t first) {
  const Value positions = shifted(edit, count_up(edit, {qkv[0]->shape[2], 1}), static_cast<double>(first));
  const std::int64_t keys = qkv[1]->shape[2];
  return first + 1 >= keys ? nullptr : causal_bias(edit, positions, keys, qkv[0]->type);
}

/// Which keys lie before each batch's bound.
Value keys_before(Editor& edit, Value bounds, std::int64_t keys) {
  return edit.compare("Greater", edit.reshape(bounds, {bounds->elements(), 1, 1, 1}),
                      count_up(edit, {keys}, bounds->type));
}

/// A mask that is too short hides the keys past its end.
Value standard_mask(Editor& edit, Value mask, std::int64_t keys, DType type) {
  if (mask->rank() == 0) mask = edit.reshape(mask, {1});
  const Value bias = mask->type == DType::kBool ? mask_bias(edit, mask, type) : edit.cast(mask, type);
  if (mask->shape.back() >= keys) return bias;
  Dims rest = mask->shape;
  rest[mask->rank() - 1] = keys - rest.back();
  return edit.concat({bias, edit.expand(edit.scalar(-HUGE_VAL, type), rest)}, mask->rank() - 1);
}

/// A query that sees no key gives zeros, where a softmax gives NaN.
Value zero_if_blind(Editor& edit, Value result, Value bias) {
  const Value best = edit.reduce("ReduceMax", edit.reshape(bias, padded_to_rank(bias->shape, 4)), {3});
  return edit.where(edit.compare("Greater", best, edit.scalar(-HUGE_VAL, bias->type)), result,
                    edit.scalar(0, result->type));
}

std::vector<Value> standard_attention(Editor& edit, Value site) {
  const DType type = site->input(0)->type;
  const Value mask = site->input(3);
  // The provider takes the operator itself once the mask is a bias. If it does not, the next pass writes it out.
  if (mask != nullptr && mask->type == DType::kBool && site->node->outputs.size() == 1 && !site->node->opaque) {
    std::vector<Value> operands = site->node->inputs;
    operands[3] = mask_bias(edit, mask, type);
    return {edit.like(site, operands, site->shape)};
  }
  const bool has_window = std::max(site->attributes().integer("left_window_size", -1),
                                   site->attributes().integer("right_window_size", -1)) >= 0;
  if (has_window || (flag(site, "is_causal") && site->input(6) != nullptr)) return {};
  Qkv qkv{};
  for (int i = 0; i < 3; ++i) {
    qkv[i] = split_heads(edit, site->input(i), site->attributes().integer(i == 0 ? "q_num_heads" : "kv_num_heads", 1));
    if (i > 0) qkv[i] = appended(edit, site->input(3 + i), qkv[i]);
  }
  const std::int64_t keys = qkv[1]->shape[2];
  Value bias = mask != nullptr ? standard_mask(edit, mask, keys, type) : nullptr;
  if (site->input(6) != nullptr)
    bias = plus(edit, bias, mask_bias(edit, keys_before(edit, site->input(6), keys), type));
  if (flag(site, "is_causal"))
    bias = plus(edit, bias, bias_from_position(edit, qkv, site->input(4) != nullptr ? site->input(4)->shape[2] : 0));
  Attended attended = attend(edit, site, qkv[0], qkv[1], qkv[2], bias);
  if (mask != nullptr || site->input(6) != nullptr) {
    attended.result = zero_if_blind(edit, attended.result, bias);
    attended.scores[3] = zero_if_blind(edit, attended.scores[3], bias);
  }
  const std::int64_t stage = std::clamp<std::int64_t>(site->attributes().integer("qk_matmul_output_mode", 0), 0, 3);
  return {site->input(0)->rank() == 3 ? merge_heads(edit, attended.result) : attended.result, qkv[1], qkv[2],
          attended.scores[stage]};
}

/// From ones and zeros, from lengths, or from ends and then starts.
Value visible_keys(Editor& edit, Value mask, std::int64_t batch, std::int64_t keys) {
  const Dims& shape = mask->shape;
  if (mask->rank() > 1) {
    return edit.compare("Greater", edit.reshape(mask, {shape[0], 1, mask->rank() == 3 ? shape[1] : 1, shape.back()}),
                        edit.scalar(0, mask->type));
  }
  const Value before_end = keys_before(edit, edit.slice(mask, 0, 0, batch), keys);
  if (shape[0] == batch) return before_end;
  return edit.binary("And", before_end, edit.unary("Not", keys_before(edit, part_of(edit, mask, 0, 1, 2), keys)));
}

/// What ONNX Runtime's Attention and MultiHeadAttention share. `mask` and `bias` may be null.
Value masked_attention(Editor& edit, Value site, const Qkv& qkv, std::int64_t past, Value mask, Value bias) {
  const std::int64_t keys = qkv[1]->shape[2];
  if (mask != nullptr) {
    const Value visible = visible_keys(edit, mask, qkv[0]->shape[0], keys);
    bias =
        plus(edit, bias, mask_bias(edit, visible, qkv[0]->type, site->attributes().real("mask_filter_value", -10000)));
  }
  if (const std::int64_t queries = qkv[0]->shape[2]; flag(site, "unidirectional") && queries > 1 && past + 1 < keys) {
    // The last query sees every key, however many are new.
    std::vector<double> positions(queries, static_cast<double>(keys - 1));
    std::iota(positions.begin(), positions.end() - 1, static_cast<double>(past));
    const Value last_keys = edit.constant({queries, 1}, DType::kInt32, std::move(positions));
    bias = plus(edit, bias, causal_bias(edit, last_keys, keys, qkv[0]->type));
  }
  return merge_heads(edit, attend(edit, site, qkv[0], qkv[1], qkv[2], bias).result);
}

/// It holds its projections, and its cache is [2, batch, heads, tokens, depth].
std::vector<Value> projecting_attention(Editor& edit, Value site) {
  const std::int64_t third = site->input(1)->shape[1] / 3;
  const Attributes::Ints widths = site->attributes().ints("qkv_hidden_sizes", {third, third, third});
  const Value past = site->input(4);
  Qkv qkv{};
  std::int64_t first = 0;
  for (int i = 0; i < 3; first += widths[i++]) {
    Value part = edit.matmul(site->input(0), edit.slice(site->input(1), 1, first, first + widths[i]));
    if (site->input(2) != nullptr) part = plus(edit, part, edit.slice(site->input(2), 0, first, first + widths[i]));
    qkv[i] = split_heads(edit, part, site->attributes().integer("num_heads", 1));
    if (i > 0 && past != nullptr && past->elements() > 0)
      qkv[i] = appended(edit, edit.reshape(part_of(edit, past, 0, i - 1, 2), past->shape.sub(1)), qkv[i]);
  }
  const Value result =
      masked_attention(edit, site, qkv, past != nullptr ? past->shape[3] : 0, site->input(3), site->input(5));
  if (!is_read(site, 1)) return {result};
  return {result, edit.reshape(edit.concat({qkv[1], qkv[2]}, 0), joined({2}, qkv[1]->shape))};
}

/// An operand as it was given, or taken from the [batch, tokens, heads, 2 or 3, depth] that packs it.
Value unpacked_operand(Editor& edit, Value site, int i) {
  const int first = site->input(0)->rank() == 5 ? 0 : 1;
  const Value packed = site->input(first);
  if (i < first || packed->rank() != 5) return site->input(i);
  const Dims& shape = packed->shape;
  const Value rows = edit.reshape(packed, joined(shape.sub(0, 3), {shape[3] * shape[4]}));
  return edit.reshape(part_of(edit, rows, 3, i - first, shape[3]), {shape[0], shape[1], shape[2] * shape[4]});
}

std::vector<Value> multi_head_attention(Editor& edit, Value site) {
  Qkv qkv{};
  std::int64_t first = 0;
  for (int i = 0; i < 3; ++i) {
    qkv[i] = unpacked_operand(edit, site, i);
    if (qkv[i]->rank() == 3 && site->input(3) != nullptr) {
      qkv[i] = plus(edit, qkv[i], edit.slice(site->input(3), 0, first, first + qkv[i]->shape[2]));
      first += qkv[i]->shape[2];
    }
    qkv[i] = split_heads(edit, qkv[i], site->attributes().integer("num_heads", 1));
    if (i > 0) qkv[i] = appended(edit, site->input(5 + i), qkv[i]);
  }
  const std::int64_t past = site->input(6) != nullptr ? site->input(6)->shape[2] : 0;
  return {masked_attention(edit, site, qkv, past, site->input(4), site->input(5)), qkv[1], qkv[2]};
}

/// A cache of `length` rows: those of `past` that are in use, the new ones, and zeros. `used` is [batch, 1, 1, 1], or
/// null for none. A product with ones and zeros puts the new rows in place, as the NPU is slow to scatter.
Value updated_cache(Editor& edit, Value past, Value rows, Value used, std::int64_t length) {
  const auto lengthened = [&](Value x) { return edit.pad(x, {0, 0, 0, 0}, {0, 0, length - x->shape[2], 0}); };
  if (used == nullptr) return lengthened(rows);
  const std::int64_t tokens = rows->shape[2];
  const Value place = edit.binary("Sub", count_up(edit, {1, 1, length, 1}), used);
  const Value is_its_place = edit.compare("Equal", place, count_up(edit, {tokens}));
  const Value placed = tokens == 1 ? edit.where(is_its_place, rows, edit.scalar(0, rows->type))
                                   : edit.matmul(edit.cast(is_its_place, rows->type), rows);
  return edit.where(edit.compare("Less", place, edit.scalar(0, place->type)), lengthened(past), placed);
}

Qkv grouped_operands(Editor& edit, Value site) {
  const std::int64_t heads = site->attributes().integer("num_heads", 1);
  const std::int64_t shared = site->attributes().integer("kv_num_heads", 1);
  if (site->input(1) != nullptr) {
    return {split_heads(edit, site->input(0), heads), split_heads(edit, site->input(1), shared),
            split_heads(edit, site->input(2), shared)};
  }
  const Value all = split_heads(edit, site->input(0), heads + 2 * shared);
  return {edit.slice(all, 1, 0, heads), edit.slice(all, 1, heads, heads + shared),
          edit.slice(all, 1, heads + shared, heads + 2 * shared)};
}

/// It learns at run time how many rows of its cache are in use. A first prompt has none, however it is padded.
std::vector<Value> group_query_attention(Editor& edit, Value site) {
  const bool has_later_inputs = site->input(14) != nullptr || site->input(15) != nullptr || site->input(16) != nullptr;
  if (has_later_inputs || site->attributes().integer("causal", 1) == 0 || flag(site, "sliding_window_cache")) return {};
  const std::int64_t batch = site->input(0)->shape[0];
  const std::int64_t tokens = site->input(0)->shape[1];
  const std::int64_t past = site->input(3) != nullptr ? site->input(3)->shape[2] : 0;
  const std::optional<double> known_total = uniform_value(site->input(6));
  // Without a known total, only a cache that keeps its length has a shape that does not turn on the data.
  const bool keeps_length = is_read(site, 1) && site->node->outputs[1].shape[2] == past;
  if (!known_total && past > 0 && !keeps_length) return {};
  const std::int64_t total = known_total ? static_cast<std::int64_t>(*known_total) : std::max(past, tokens);
  if (total < tokens || total > past + tokens) return {};
  const auto has_other_tokens = [&](Value rows) { return rows != nullptr && rows->shape[1] != tokens; };
  if (has_other_tokens(site->input(1)) || has_other_tokens(site->input(2))) return {};
  auto [q, k, v] = grouped_operands(edit, site);
  const Value used =
      total == tokens ? nullptr
                      : shifted(edit, edit.reshape(site->input(5), {batch, 1, 1, 1}), static_cast<double>(1 - tokens));
  const Value first = used != nullptr && tokens > 1 ? edit.binary("Max", used, 0.0) : used;
  const Value positions =
      tokens == 1 && first != nullptr ? first : plus(edit, first, count_up(edit, {1, 1, tokens, 1}));
  if (flag(site, "do_rotary")) {
    const Value rows = site->input(9) != nullptr ? site->input(9) : positions;
    const Value indices = edit.reshape(rows, {rows->elements() / tokens, 1, tokens});
    const Value cos = edit.gather(site->input(7), 0, indices);
    const Value sin = edit.gather(site->input(8), 0, indices);
    for (Value* x : {&q, &k}) *x = rotated(edit, *x, cos, sin, flag(site, "rotary_interleaved"));
  }
  const Value keys = updated_cache(edit, site->input(3), k, first, std::max(past, total));
  const Value values = updated_cache(edit, site->input(4), v, first, std::max(past, total));
  const auto seen = [&](Value cache, Value rows) { return first != nullptr ? edit.slice(cache, 2, 0, total) : rows; };
  const Value causal = causal_bias(edit, positions, total, q->type, site->attributes().integer("local_window_size", 0));
  const Value given = site->input(10) != nullptr ? edit.slice(site->input(10), 3, 0, total) : nullptr;
  const Value bias = plus(edit, given, causal);
  k = seen(keys, k);
  v = seen(values, v);
  return {merge_heads(edit, attend(edit, site, q, k, v, bias).result), keys, values};
}

std::vector<Value> spelled_attention(Editor& edit, Value site) {
  for (const Value operand : {site->input(0), site->input(1), site->input(2)}) {
    if (operand != nullptr && operand->elements() == 0) return {};
  }
  if (type_of(site) == "Attention") return standard_attention(edit, site);
  if (microsoft_type(site) == "Attention") return projecting_attention(edit, site);
  if (microsoft_type(site) == "MultiHeadAttention") return multi_head_attention(edit, site);
  if (microsoft_type(site) == "GroupQueryAttention") return group_query_attention(edit, site);
  return {};
}

}  // namespace

Rewrite spell_attention() {
  return {.name = "spell-attention",
          .summary = "write a fused attention as MatMul, Softmax and MatMul, or its boolean mask as a bias",
          .choice = Choice::kRepair,
          .evidence = "The provider takes only ONNX's Attention, and that only with a float mask.",
          .apply = one_expansion<spelled_attention>};
}

}  // namespace hexfit::rewrite::write_out
