#include "rewrite/expand/heads.h"

#include <cmath>

#include "rewrite/expand/expansion.h"

namespace hexfit::rewrite::write_out {

Value split_heads(Editor& edit, Value x, std::int64_t heads) {
  if (x->rank() == 4) return x;
  return edit.transpose(edit.reshape(x, {x->shape[0], x->shape[1], heads, x->shape[2] / heads}), {0, 2, 1, 3});
}

Value merge_heads(Editor& edit, Value x) {
  return edit.reshape(edit.transpose(x, {0, 2, 1, 3}), {x->shape[0], x->shape[2], x->shape[1] * x->shape[3]});
}

Value appended(Editor& edit, Value past, Value rows) {
  return past == nullptr || past->elements() == 0 ? rows : edit.concat({past, rows}, 2);
}

Value mask_bias(Editor& edit, Value visible, DType type, double masked) {
  return edit.where(visible, edit.scalar(0, type), edit.scalar(masked, type));
}

Value mask_bias(Editor& edit, Value visible, DType type) { return mask_bias(edit, visible, type, -HUGE_VAL); }

Value causal_bias(Editor& edit, Value positions, std::int64_t keys, DType type, std::int64_t window) {
  const Value age = edit.binary("Sub", positions, count_up(edit, {keys}));
  Value visible = edit.compare("Greater", age, edit.scalar(-1, age->type));
  if (window > 0 && window < keys)
    visible =
        edit.binary("And", visible, edit.compare("Less", age, edit.scalar(static_cast<double>(window), age->type)));
  return mask_bias(edit, visible, type);
}

Attended attend(Editor& edit, Value site, Value q, Value k, Value v, Value bias) {
  // The queries that share a head of keys are the rows of one product, so that no key is copied.
  const auto grouped = [&](Value x) {
    return edit.reshape(x, {x->shape[0], k->shape[1], x->shape[1] / k->shape[1] * x->shape[2], x->shape[3]});
  };
  const auto by_head = [&](Value x) { return edit.reshape(x, joined(q->shape.sub(0, 3), {x->shape[3]})); };
  const double usual = 1 / std::sqrt(static_cast<double>(q->shape[3]));
  const double given = site->attributes().real("scale", usual);
  const double scale = given == 0 && !microsoft_type(site).empty() ? usual : given;
  const double cap = site->attributes().real("softcap", 0);
  const Value plain = by_head(edit.matmul(grouped(scaled(edit, q, scale)), edit.transpose(k, {0, 1, 3, 2})));
  const Value capped = cap > 0 ? scaled(edit, edit.unary("Tanh", scaled(edit, plain, 1 / cap)), cap) : plain;
  const Value biased = plus(edit, capped, bias);
  const Value weights = edit.unary("Softmax", biased, {{"axis", std::int64_t{3}}});
  return {by_head(edit.matmul(grouped(weights), v)), {plain, capped, biased, weights}};
}

Value rotated(Editor& edit, Value x, Value cos, Value sin, bool interleaved) {
  const std::int64_t pairs = cos->shape.back();
  const auto times = [&](Value a, Value b) { return edit.binary("Mul", a, b); };
  std::vector<Value> parts;
  if (interleaved) {
    // x cos + (its partner) sin, with the tables spread over both channels of a pair.
    std::vector<std::int64_t> pair_of;
    std::vector<std::int64_t> partner_of;
    std::vector<double> signs;
    for (std::int64_t channel = 0; channel < 2 * pairs; ++channel) {
      pair_of.push_back(channel / 2);
      partner_of.push_back(channel % 2 == 0 ? channel + 1 : channel - 1);
      signs.push_back(channel % 2 == 0 ? -1 : 1);
    }
    const Value spread = edit.indices(pair_of);
    const Value signed_sin = times(edit.gather(sin, 3, spread), edit.constant({2 * pairs}, x->type, signs));
    const Value own = times(edit.slice(x, 3, 0, 2 * pairs), edit.gather(cos, 3, spread));
    parts = {plus(edit, own, times(edit.gather(x, 3, edit.indices(partner_of)), signed_sin))};
  } else {
    const Value first = edit.slice(x, 3, 0, pairs);
    const Value second = edit.slice(x, 3, pairs, 2 * pairs);
    const std::vector products{times(first, cos), times(second, sin), times(second, cos), times(first, sin)};
    parts = {edit.binary("Sub", products[0], products[1]), plus(edit, products[2], products[3])};
  }
  if (2 * pairs < x->shape[3]) parts.push_back(edit.slice(x, 3, 2 * pairs, x->shape[3]));
  return edit.concat(parts, 3);
}

}  // namespace hexfit::rewrite::write_out
