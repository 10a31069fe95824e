// New weights for a convolution whose input is laid out in another way.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

inline constexpr std::int64_t kZeroTap = -1;

/// Whether the weights of a Conv can be rearranged: they are float, or quantised with a scale for each filter at most.
[[nodiscard]] bool has_movable_filters(Value conv);

/// The weight of a Conv, with filters of the shape `filter`. `taps` gives each of their elements, row-major, as a place
/// in the old filter or as kZeroTap.
[[nodiscard]] Value rearranged_filters(Editor& edit, Value conv, const Dims& filter, std::vector<std::int64_t> taps);

/// A Conv on `input` whose filter and bias `i` are the old ones `order[i]`.
[[nodiscard]] Value with_filters_in_order(Editor& edit, Value conv, Value input,
                                          const std::vector<std::int64_t>& order);

}  // namespace hexfit::rewrite
