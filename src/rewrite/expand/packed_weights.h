// The weights of MatMulNBits: for each of N outputs, K codes in blocks that share a scale, packed into bytes.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite::write_out {

enum PackedInput : std::uint8_t { kCodes = 1, kScales, kZeroPoints, kGroups, kPackedBias };

/// The codes of this width in each byte, lowest bits first, as floats along the last axis. Like all work on weights, it
/// is folded when the model is written, or by the runtime.
[[nodiscard]] Value unpacked_codes(Editor& edit, Value bytes, std::int64_t width);

struct PackedWeights {
  explicit PackedWeights(Value product);

  /// Codes or zero points, as floats of [N, all that a row holds].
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
