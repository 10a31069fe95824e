// The maximum over a box is the maximum over one of its axes after another. An undilated axis is a plain 2-D MaxPool,
// and a dilated one the Max of a shifted copy for each tap.
#include <algorithm>

#include "base/ranges.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/pooling.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// A tap that falls into the padding reads the nearest that does not, which leaves the maximum as it is.
Value maximum_of_taps(Editor& edit, Value x, int axis, const Window& window) {
  std::vector<Places> by_tap(window.kernel);
  for (std::int64_t out = 0; out < window.output; ++out) {
    const Places taps = window.taps(out);
    const Places inside = filtered(taps, [&](std::int64_t place) { return place >= 0 && place < window.input; });
    if (inside.empty()) return nullptr;
    for (std::size_t tap = 0; tap < taps.size(); ++tap)
      by_tap[tap].push_back(std::clamp(taps[tap], inside[0], inside.back()));
  }
  const Value rows = x->rank() > kFastRank ? edit.reshape(x, around(x->shape, axis)) : x;
  Value most = nullptr;
  for (const Places& places : by_tap) {
    const Value shifted = taken(edit, rows, x->rank() > kFastRank ? 1 : axis, places);
    most = most != nullptr ? edit.rounded(edit.binary("Max", most, shifted), x->rounding) : shifted;
  }
  return edit.reshape(most, with_extent(x->shape, axis, window.output));
}

/// Over the axis and all that follow it, which `second` takes as one.
Value pooled_in_plane(Editor& edit, Value x, int axis, const Window& first, const Window& second) {
  const Dims planes{x->shape[0], x->shape.sub(1, axis).product()};
  const Value pooled = edit.op("MaxPool", {edit.reshape(x, joined(planes, {first.input, second.input}))},
                               joined(planes, {first.output, second.output}), window_attributes({first, second}));
  return edit.rounded(pooled, x->rounding);
}

Value maximum_by_axes(Editor& edit, Value value) {
  if ((!value->is("MaxPool") && !value->is("GlobalMaxPool")) || value->fixed) return nullptr;
  const auto is_read = [](const Tensor& result) { return result.is_output || !result.readers.empty(); };
  if (std::any_of(value->node->outputs.begin() + 1, value->node->outputs.end(), is_read)) return nullptr;
  const std::vector<Window> windows = windows_of(value);
  const auto is_plain = [](const Window& window) { return window.dilation == 1 || window.kernel == 1; };
  Value x = value->input(0);
  for (int axis = value->rank() - 1; axis >= kFirstSpatialAxis && x != nullptr; --axis) {
    const Window& window = windows[axis - kFirstSpatialAxis];
    const Dims shape = joined(x->shape.sub(0, axis), value->shape.sub(axis));
    if (!is_plain(window) || window.kernel == 1) {
      x = maximum_of_taps(edit, x, axis, window);
    } else if (axis > kFirstSpatialAxis && axis == value->rank() - 1 && is_plain(windows[windows.size() - 2])) {
      --axis;
      x = pooled_in_plane(edit, x, axis, windows[windows.size() - 2], window);
      x = edit.reshape(x, with_extent(shape, axis, value->shape[axis]));
    } else {
      x = edit.reshape(pooled_in_plane(edit, x, axis, window, {shape.stride(axis), shape.stride(axis)}), shape);
    }
  }
  return x;
}

}  // namespace

Rewrite max_pool_by_axes() {
  return {
      .name = "max-pool-by-axes",
      .summary = "take a maximum over one or two axes at a time",
      .exactness = Exactness::kExact,
      .choice = Choice::kRepair,
      .evidence =
          "The provider leaves a MaxPool to the CPU if it is dilated, has three spatial axes, or lists its indices.",
      .apply = one_repair<maximum_by_axes>};
}

}  // namespace hexfit::rewrite::restate
