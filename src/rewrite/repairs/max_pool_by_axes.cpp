// The maximum over a box is the maximum over one of its axes after another. An undilated axis is a plain 2-D MaxPool,
// and a dilated one the Max of a shifted copy for each tap.
#include <algorithm>

#include "base/ranges.h"
#include "ir/constants.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/pooling.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

constexpr std::int64_t kMostListedTaps = std::int64_t{1} << 22;

/// For each tap, the place that it reads in each window; empty if a window holds only padding. A tap that falls into
/// the padding reads the nearest that does not, which leaves the maximum and its first place as they are.
std::vector<Places> places_by_tap(const Window& window) {
  std::vector<Places> by_tap(window.kernel);
  for (std::int64_t out = 0; out < window.output; ++out) {
    const Places taps = window.taps(out);
    const Places inside = filtered(taps, [&](std::int64_t place) { return place >= 0 && place < window.input; });
    if (inside.empty()) return {};
    for (std::size_t tap = 0; tap < taps.size(); ++tap)
      by_tap[tap].push_back(std::clamp(taps[tap], inside[0], inside.back()));
  }
  return by_tap;
}

/// The second result of a MaxPool: an ArgMax over the taps, and a look into the table of their places.
Value places_of_maxima(Editor& edit, Value value) {
  const Value x = value->input(0);
  const std::vector<Window> windows = windows_of(value);
  const std::vector<std::vector<Places>> reads = mapped(windows, places_by_tap);
  const Dims kernel(mapped(windows, &Window::kernel));
  const Dims planes = around(x->shape, kFirstSpatialAxis, x->rank() - 1).sub(0, 2);
  const std::int64_t outputs = value->elements() / planes[0];
  if (value->attributes().integer("storage_order", 0) != 0 || std::ranges::any_of(reads, &std::vector<Places>::empty) ||
      kernel.product() > kMostListedTaps / outputs || x->elements() > to_int64(highest(DType::kInt32)))
    return nullptr;
  std::vector<double> table;
  for_each_point(Box::whole(value->shape.sub(kFirstSpatialAxis)), [&](const Dims& out) {
    for_each_point(Box::whole(kernel), [&](const Dims& tap) {
      std::int64_t place = 0;
      for (int i = 0; i < tap.size(); ++i) place = place * windows[i].input + reads[i][tap[i]][out[i]];
      table.push_back(static_cast<double>(place));
    });
  });
  const auto multiples = [&](const Dims& shape, std::int64_t step) {
    return edit.binary("Mul", counting(edit, shape, shape[0] > 1 ? 0 : 1, DType::kInt32), static_cast<double>(step));
  };
  const Value places = edit.constant({std::ssize(table)}, DType::kInt32, table);
  const Value taps =
      edit.reshape(edit.gather(edit.reshape(x, planes), 1, places), {planes[0], outputs, kernel.product()});
  const Value best = edit.op("ArgMax", {taps}, {planes[0], outputs},
                             {{"axis", std::int64_t{2}}, {"keepdims", std::int64_t{0}}}, DType::kInt64);
  const Value entries = edit.binary("Add", edit.cast(best, DType::kInt32), multiples({1, outputs}, kernel.product()));
  const Value indices = edit.binary("Add", edit.gather(places, 0, entries), multiples({planes[0], 1}, planes[1]));
  return edit.cast(edit.reshape(indices, value->shape), value->type);
}

Value maximum_of_taps(Editor& edit, Value x, int axis, const Window& window) {
  const std::vector<Places> by_tap = places_by_tap(window);
  if (by_tap.empty()) return nullptr;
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
  if (value->is("GlobalMaxPool"))
    return edit.reshape(edit.reduce("ReduceMax", edit.reshape(value->input(0), around(value->input(0)->shape, 1)), {2}),
                        value->shape);
  if (value != value->node->outputs.data()) return places_of_maxima(edit, value);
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
