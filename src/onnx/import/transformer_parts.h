// The pieces that fused transformer operators and decoders described by a config.json are built from.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "ir/builder.h"

namespace hexfit {

/// What an additive mask holds for a key that may not be seen.
inline constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// [B, S, H * D] as [B, H, S, D]. Throws BadInput if the heads do not divide the channels.
[[nodiscard]] TensorId split_heads(Builder& builder, TensorId x, std::int64_t heads);
/// [B, H, S, D] as [B, S, H * D].
[[nodiscard]] TensorId merge_heads(Builder& builder, TensorId x);
/// With ones in front of its shape. Throws BadInput if it has more axes already.
[[nodiscard]] TensorId with_rank(Builder& builder, TensorId x, int rank);
/// 0, 1, ... along the one long axis of `shape`, as int64.
[[nodiscard]] TensorId count_up(Builder& builder, const Dims& shape);
[[nodiscard]] TensorId gather_rows(Builder& builder, TensorId table, TensorId indices);

/// What attention adds to its scores: 0 where `visible` is true, else `masked`.
[[nodiscard]] TensorId mask_bias(Builder& builder, TensorId visible, double masked, DType type);
[[nodiscard]] TensorId plus(Builder& builder, std::optional<TensorId> a, TensorId b);
[[nodiscard]] TensorId attend(Builder& builder, Attributes attributes, TensorId q, TensorId k, TensorId v,
                              std::optional<TensorId> bias);

/// Rotates the leading channels of x[B, H, S, D] by tables of shape [B or 1, S, pairs].
[[nodiscard]] TensorId rotate(Builder& builder, TensorId x, TensorId cos, TensorId sin, bool interleaved);

/// "layer_norm" or "rms_norm" over the last axis, times `scale`.
[[nodiscard]] TensorId normalize_rows(Builder& builder, std::string_view function, TensorId x, TensorId scale,
                                      double epsilon);
[[nodiscard]] TensorId softmax_rows(Builder& builder, TensorId x);

/// The `count` best experts of each token, from scores of shape [tokens, experts].
[[nodiscard]] TensorId choose_experts(Builder& builder, TensorId scores, std::int64_t count);
/// The chosen experts' entries of `weights`, scaled to sum to 1 if asked.
[[nodiscard]] TensorId routing_weights(Builder& builder, TensorId weights, TensorId experts, bool normalize);
/// x[tokens, 1 or slots, K] by the chosen matrices of weights[experts, N, K].
[[nodiscard]] TensorId apply_experts(Builder& builder, TensorId x, TensorId weights, TensorId experts);
/// The weighted sum of results[tokens, slots, N] over its slots, in this shape.
[[nodiscard]] TensorId mix_experts(Builder& builder, TensorId results, TensorId weights, const Dims& shape);

}  // namespace hexfit
