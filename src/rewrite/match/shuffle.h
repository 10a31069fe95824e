// Any chain of reshapes and transposes in one normal form, in which each exporter's spelling of it is the same.
//
// The index of an element is a number with mixed radices. A reshape changes nothing of it, and a transpose reorders its
// digits. Digits that stay side by side are one digit. So a window partition, which exporters write at rank 6,
//
//     [1,56,56,96] -> [1,8,7,8,7,96] -> Transpose(0,1,3,2,4,5) -> [64,49,96]
//
// has four digits, 8, 7, 8 and 7 x 96, of which the middle two change places.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

struct Run {
  std::int64_t size = 1;
  std::int64_t stride = 1;  ///< In the source.
  friend bool operator==(const Run&, const Run&) = default;
};
/// The digits of the result, outermost first. With one or none it is a reshape.
using Shuffle = std::vector<Run>;

/// Of one transpose.
[[nodiscard]] Shuffle shuffle_of(const Dims& shape, const Dims& perm);

/// The reshapes and transposes from `source` to some value.
struct Moves {
  Value source = nullptr;
  Shuffle shuffle;
  /// These count only the nodes that are gone once that value is replaced.
  int nodes = 0;
  int transposes = 0;
  int highest_rank = 0;
  bool made = false;  ///< A rewrite made one of them.
};

/// Each chain that ends at `value`, shortest first.
[[nodiscard]] std::vector<Moves> moves_to(Value value);
/// Whether it is a reshape or a transpose, and more than a step towards another.
[[nodiscard]] bool ends_moves(Value value);

/// With no tensor above rank 4 between `source` and the result. That takes one transpose for up to four digits.
[[nodiscard]] Value shuffled(Editor& edit, Value source, const Shuffle& shuffle, const Dims& shape);

/// The provider has one operator for each of these: a channel shuffle, and the reverse of a pixel shuffle.
[[nodiscard]] bool is_fused_by_provider(const Moves& moves, Value result);

/// Replaces each chain by a shorter one, if there is one. With `only_made`, those of the file are left alone.
[[nodiscard]] Network merge_moves(const Network& network, bool only_made);

}  // namespace hexfit::rewrite
