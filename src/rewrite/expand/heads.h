// The steps of attention, on tensors of [batch, heads, tokens, depth].
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite::write_out {

/// From [batch, tokens, heads x depth]. A tensor of rank 4 is split already.
[[nodiscard]] Value split_heads(Editor& edit, Value x, std::int64_t heads);
[[nodiscard]] Value merge_heads(Editor& edit, Value x);
/// The rows of `past`, which may be null or empty, and then `rows`.
[[nodiscard]] Value appended(Editor& edit, Value past, Value rows);

/// What is added to the scores: 0 where `visible` is true.
[[nodiscard]] Value mask_bias(Editor& edit, Value visible, DType type, double masked);
[[nodiscard]] Value mask_bias(Editor& edit, Value visible, DType type);
/// Each query sees the keys up to its position, and with a `window` only that many. `positions` are int32, and end in
/// [queries, 1].
[[nodiscard]] Value causal_bias(Editor& edit, Value positions, std::int64_t keys, DType type, std::int64_t window = 0);

struct Attended {
  Value result = nullptr;
  std::vector<Value> scores;  ///< Scaled, capped, with the bias, and after the softmax.
};
/// With the attributes `scale` and `softcap` of `site`. `k` and `v` may have fewer heads, and `bias` may be null.
[[nodiscard]] Attended attend(Editor& edit, Value site, Value q, Value k, Value v, Value bias);

/// Turns the leading channels of `x` in pairs. The tables broadcast to it, and end in the number of pairs.
[[nodiscard]] Value rotated(Editor& edit, Value x, Value cos, Value sin, bool interleaved);

}  // namespace hexfit::rewrite::write_out
