// The weights of MatMulNBits: for each of N outputs, K codes in blocks that share a scale, packed into bytes.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite::write_out {

enum PackedInput : std::uint8_t { kCodes = 1, kScales, kZeroPoints, kGroups, kPackedBias };

/// Both work by nodes on the weights, which are folded when the model is written, or by the runtime.
struct PackedWeights {
  explicit PackedWeights(Value product);

  /// [N, runs] bytes as [N, runs x codes in a byte] floats, lowest bits first.
  [[nodiscard]] Value unpacked(Editor& edit, Value bytes) const;
  /// The reverse, as [N, blocks, bytes in a block].
  [[nodiscard]] Value packed(Editor& edit, Value codes) const;

  std::int64_t width;  ///< Of a code, in bits.
  std::int64_t depth;
  std::int64_t outputs;
  std::int64_t block;
  std::int64_t blocks;
};

[[nodiscard]] inline bool is_packed_product(Value value) { return value->is("com.microsoft.MatMulNBits"); }

}  // namespace hexfit::rewrite::write_out
