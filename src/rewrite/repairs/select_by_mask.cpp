// Operators that choose elements by their places become a comparison with a constant that counts, and a Where.
#include <algorithm>
#include <string>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/repairs/pooling.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// A scatter compares each update with each place that it might go to.
constexpr std::int64_t kMostCompared = std::int64_t{1} << 24;

Value number_for(Editor& edit, Value site, double number) {
  return constant_for(edit, site->rounding, {}, site->type, {number});
}

/// True at the first maximum along the middle axis of three.
Value at_first_maximum(Editor& edit, Value x) {
  const Value best = edit.op("ArgMax", {x}, with_extent(x->shape, 1, 1), {{"axis", std::int64_t{1}}}, DType::kInt64);
  return edit.compare("Equal", edit.cast(best, DType::kInt32), counting(edit, x->shape, 1, DType::kInt32));
}

/// Whether an index names each place along an axis of `shape`, from its start or from its end.
Value names_place(Editor& edit, Value index, const Dims& shape, int axis) {
  const DType type = index->type == DType::kInt64 ? DType::kInt64 : DType::kInt32;  // A cast could wrap it into range.
  index = edit.cast(index, type);
  return edit.binary("Or", edit.compare("Equal", index, counting(edit, shape, axis, type)),
                     edit.compare("Equal", index, counting(edit, shape, axis, type, -shape[axis])));
}

Value masked_hardmax(Editor& edit, Value value) {
  constexpr int kFirstOpsetWithOneAxis = 13;
  const bool flattens = edit.network().file_opset() < kFirstOpsetWithOneAxis;
  const int axis = axis_of(value, flattens && value->rank() > 1 ? 1 : -1);
  const Value x = edit.reshape(value->input(0), around(value->shape, axis, flattens ? value->rank() - 1 : axis));
  return edit.where(at_first_maximum(edit, x), number_for(edit, value, 1), number_for(edit, value, 0));
}

Value masked_triangle(Editor& edit, Value value) {
  const Dims matrix = value->shape.sub(value->rank() - 2);
  const Value diagonal =
      edit.binary("Sub", counting(edit, matrix, 1, DType::kInt32), counting(edit, matrix, 0, DType::kInt32));
  const Value k =
      value->input(1) != nullptr ? edit.cast(value->input(1), DType::kInt32) : edit.scalar(0, DType::kInt32);
  const Value kept =
      edit.compare(value->attributes().integer("upper", 1) != 0 ? "GreaterOrEqual" : "LessOrEqual", diagonal, k);
  Value x = value->input(0);
  if (x->rank() > kFastRank) x = edit.reshape(x, joined({x->elements() / matrix.product()}, matrix));
  return x->type == DType::kBool ? edit.binary("And", x, kept) : edit.where(kept, x, number_for(edit, value, 0));
}

Value masked_one_hot(Editor& edit, Value value) {
  const std::int64_t given = value->attributes().integer("axis", -1);
  const Dims shape = around(value->shape, static_cast<int>(given < 0 ? given + value->rank() : given));
  const Value hot = names_place(edit, edit.reshape(value->input(0), with_extent(shape, 1, 1)), shape, 1);
  const std::shared_ptr<const Patch> known = known_values(value->input(2));
  const auto level = [&](int on) {
    return known ? number_for(edit, value, known->values[on]) : edit.slice(value->input(2), 0, on, on + 1);
  };
  return edit.where(hot, level(1), level(0));
}

/// For indices from a MaxPool whose windows lie side by side.
Value masked_unpool(Editor& edit, Value value) {
  const Value places = value->input(1);
  if (!places->is("MaxPool") || places->attributes().integer("storage_order", 0) != 0 || value->rank() > kFastRank + 1)
    return nullptr;
  const Value x = places->input(0);
  const std::int64_t planes = x->shape[0] * x->shape[1];

  Dims split{planes};
  Dims within;
  Dims across{0};
  for (const Window& window : windows_of(places)) {
    const std::int64_t length = window.output * window.kernel;
    if (window.stride != window.kernel || window.dilation != 1 || window.before != 0 || length != window.input)
      return nullptr;

    across.push_back(split.size());
    within.push_back(split.size() + 1);
    split = joined(split, {window.output, window.kernel});
  }
  if (value->shape != x->shape) return nullptr;
  const Dims perm = joined(across, within);
  const Dims rows{places->elements(), permuted(split, within).product(), 1};
  const Value mask = at_first_maximum(edit, rearranged(edit, edit.reshape(x, split), perm, rows));
  const Value spread =
      edit.where(mask, edit.reshape(value->input(0), with_extent(rows, 1, 1)), number_for(edit, value, 0));
  return rearranged(edit, edit.reshape(spread, permuted(split, perm)), inverse(perm), x->shape);
}

/// `hits` has the axes: outer, place, update, inner.
Value extreme_of_hits(Editor& edit, Value scatter, Value hits, const Dims& shape) {
  const std::string extreme = scatter->attributes().text("reduction") == "min" ? "Min" : "Max";
  const Value data = edit.reshape(scatter->input(0), with_extent(shape, 2, 1));
  // A quantised candidate may lie outside the result's range, and is then cut as the result would be.
  const Value candidates = edit.where(hits, edit.reshape(scatter->input(2), with_extent(shape, 1, 1)), data);
  return edit.binary(extreme, data, edit.reduce("Reduce" + extreme, candidates, {2}));
}

Value masked_scatter_elements(Editor& edit, Value value) {
  const int axis = axis_of(value, 0);
  const Value indices = value->input(1);
  const Dims data = around(value->shape, axis);
  const Dims shape{data[0], data[1], indices->shape[axis], data[2]};
  if (with_extent(indices->shape, axis, data[1]) != value->shape || value->elements() > kMostCompared / shape[2])
    return nullptr;
  return extreme_of_hits(edit, value, names_place(edit, edit.reshape(indices, with_extent(shape, 1, 1)), shape, 1),
                         shape);
}

Value masked_scatter_nd(Editor& edit, Value value) {
  const auto depth = static_cast<int>(value->input(1)->shape.back());
  const Dims places = value->shape.sub(0, depth);
  const Dims shape{1, places.product(), value->input(1)->elements() / depth, value->shape.sub(depth).product()};
  if (value->elements() > kMostCompared / shape[2]) return nullptr;
  const Value indices = edit.reshape(value->input(1), {1, 1, shape[2], depth});
  Value hits = nullptr;
  for (int axis = 0; axis < depth; ++axis) {
    const Value along = names_place(edit, edit.slice(indices, 3, axis, axis + 1), {1, places[axis], 1, 1}, 1);
    const Dims grown{1, places.sub(0, axis + 1).product(), shape[2], 1};
    hits = axis == 0
               ? along
               : edit.reshape(edit.binary("And", edit.reshape(hits, {hits->shape[1], 1, shape[2], 1}), along), grown);
  }
  return extreme_of_hits(edit, value, hits, shape);
}

Value by_mask(Editor& edit, Value value) {
  const auto scatters_extremes = [&](std::string_view type) {
    return value->is(type) &&
           (value->attributes().text("reduction") == "min" || value->attributes().text("reduction") == "max");
  };
  Value result = nullptr;
  if (value->fixed) return nullptr;
  if (value->is("Hardmax") && value->rank() > 0) result = masked_hardmax(edit, value);
  if (value->is("Trilu")) result = masked_triangle(edit, value);
  if (value->is("OneHot") && value->type != DType::kBool) result = masked_one_hot(edit, value);
  if (value->is("MaxUnpool")) result = masked_unpool(edit, value);
  if (scatters_extremes("ScatterElements")) result = masked_scatter_elements(edit, value);
  if (scatters_extremes("ScatterND")) result = masked_scatter_nd(edit, value);
  return result != nullptr ? edit.reshape(result, value->shape) : nullptr;
}

}  // namespace

Rewrite select_by_mask() {
  return {.name = "select-by-mask",
          .summary = "write Hardmax, Trilu, OneHot, MaxUnpool and scattered extremes with a mask and Where",
          .exactness = Exactness::kExact,
          .choice = Choice::kRepair,
          .evidence = "The provider leaves these to the CPU, but for the plainest OneHot.",
          .apply = one_repair<by_mask>};
}

}  // namespace hexfit::rewrite::restate
