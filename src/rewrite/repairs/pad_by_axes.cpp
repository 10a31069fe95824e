// Padding that mirrors, repeats or wraps reads the input at known places, and constant padding joins a block to it. A
// Pad that only lists its axes gets the pads of every axis.
#include <algorithm>
#include <optional>
#include <string>

#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

std::int64_t padded_from(std::int64_t place, std::int64_t length, std::string_view mode) {
  if (mode == "edge" || length == 1) return std::clamp<std::int64_t>(place, 0, length - 1);
  const std::int64_t period = mode == "wrap" ? length : 2 * (length - 1);
  const std::int64_t phase = (place % period + period) % period;
  return phase < length ? phase : period - phase;
}

/// One element.
Value filler_of(Editor& edit, Value pad) {
  const Value given = pad->input(2);
  const std::optional<double> number = given != nullptr ? uniform_value(given) : pad->attributes().real("value", 0);
  return number ? constant_for(edit, pad->rounding, {}, pad->type, {*number}) : edit.reshape(given, {});
}

Value padded_along(Editor& edit, Value pad, Value x, int axis, std::int64_t before, std::int64_t after) {
  const std::int64_t cut = std::max<std::int64_t>(-before, 0);
  const std::int64_t length = x->shape[axis] - cut - std::max<std::int64_t>(-after, 0);
  if (length <= 0) return nullptr;
  const std::string mode = pad->attributes().text("mode", "constant");
  if (mode != "constant") {
    Places places = progression(before > 0 ? -before : 0, pad->shape[axis]);
    for (std::int64_t& place : places) place = cut + padded_from(place, length, mode);
    return taken(edit, x, axis, places);
  }
  const Value view = edit.reshape(x, around(x->shape, axis));
  std::vector<Value> parts{edit.slice(view, 1, cut, cut + length)};
  const auto block = [&](std::int64_t count) {
    return edit.expand(filler_of(edit, pad), with_extent(view->shape, 1, count));
  };
  if (before > 0) parts.insert(parts.begin(), block(before));
  if (after > 0) parts.push_back(block(after));
  return edit.reshape(edit.concat(parts, 1), with_extent(x->shape, axis, pad->shape[axis]));
}

Value cropped_or_padded(Editor& edit, Value value) {
  const Value x = value->input(0);
  Box kept = Box::whole(x->shape);
  Dims before = kept.lo;
  Dims after = kept.lo;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const std::int64_t growth = value->shape[axis] - x->shape[axis];
    kept.lo[axis] = std::max<std::int64_t>(-growth, 0) / 2;
    kept.hi[axis] = kept.lo[axis] + std::min(value->shape[axis], x->shape[axis]);
    before[axis] = std::max<std::int64_t>(growth, 0) / 2;
    after[axis] = std::max<std::int64_t>(growth, 0) - before[axis];
  }
  return edit.pad(edit.slice(x, kept), before, after);
}

Value padded_by_axes(Editor& edit, Value value) {
  if (value->is("CenterCropPad") && !value->fixed) return cropped_or_padded(edit, value);
  if (!value->is("Pad") || value->fixed) return nullptr;
  const std::optional<Places> given = listed(value, "pads", 1);
  std::optional<Places> axes = listed(value, "axes", 3);
  if (!given || !axes || given->empty()) return nullptr;
  const int rank = value->rank();
  if (axes->empty()) axes = progression(0, rank);
  Places pads(2 * static_cast<std::size_t>(rank));
  for (std::size_t i = 0; i < axes->size(); ++i) {
    const std::int64_t axis = ((*axes)[i] + rank) % rank;
    pads[axis] = (*given)[i];
    pads[rank + axis] = (*given)[axes->size() + i];
  }
  if (value->input(3) != nullptr) {
    std::vector<Value> operands{value->input(0), edit.indices(pads)};
    if (value->input(2) != nullptr) operands.push_back(value->input(2));
    return edit.like(value, operands, value->shape);
  }
  Value x = value->input(0);
  for (int axis = rank - 1; axis >= 0 && x != nullptr; --axis) {
    if (pads[axis] != 0 || pads[rank + axis] != 0)
      x = padded_along(edit, value, x, axis, pads[axis], pads[rank + axis]);
  }
  return x;
}

}  // namespace

Rewrite pad_by_axes() {
  return {.name = "pad-by-axes",
          .summary = "pad one axis at a time, by joining slices",
          .exactness = Exactness::kExact,
          .choice = Choice::kRepair,
          .evidence =
              "The provider leaves a Pad to the CPU if it wraps, lists its axes, has a computed value, or mirrors at "
              "rank 5.",
          .apply = one_repair<padded_by_axes>};
}

}  // namespace hexfit::rewrite::restate
