// Steps along one axis of a tensor of any rank, which make no tensor above rank 4.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "rewrite/match/folding.h"
#include "rewrite/network/editor.h"

namespace hexfit::rewrite::restate {

using Places = std::vector<std::int64_t>;

[[nodiscard]] Dims with_extent(Dims shape, int axis, std::int64_t extent);
/// Rank 3: the axes before `first`, those from `first` to `last`, and those after `last`.
[[nodiscard]] Dims around(const Dims& shape, int first, int last);
[[nodiscard]] inline Dims around(const Dims& shape, int axis) { return around(shape, axis, axis); }

/// The axes of a Reduce node, also where it leaves them out. Nothing for another node, or if they are not known.
[[nodiscard]] std::optional<Dims> axes_of_reduction(Value value);

/// `count` places from `first` on.
[[nodiscard]] Places progression(std::int64_t first, std::int64_t count, std::int64_t step = 1);
/// A constant that counts from `first` along this axis, and has extent 1 on the others.
[[nodiscard]] Value counting(Editor& edit, const Dims& shape, int axis, DType type, std::int64_t first = 0);

/// Adds the length to the integers that are negative. The provider's Mod would take them through fp16.
[[nodiscard]] Value counted_from_start(Editor& edit, Value indices, double length);

/// What a Gather of these places gives, by Slices where a few do it.
[[nodiscard]] Value taken(Editor& edit, Value x, int axis, const Places& places);
[[nodiscard]] Value reversed(Editor& edit, Value x, int axis);
/// A transpose, and then a reshape to `shape`.
[[nodiscard]] Value rearranged(Editor& edit, Value x, const Dims& perm, const Dims& shape);
/// As a Tile does, up to this shape.
[[nodiscard]] Value repeated(Editor& edit, Value x, const Dims& shape);
[[nodiscard]] Value concatenated(Editor& edit, const std::vector<Value>& parts, int axis);

}  // namespace hexfit::rewrite::restate
