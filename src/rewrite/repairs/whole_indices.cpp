// Coordinates that an operator takes from the place of an index are constants, which can be joined to the indices.
#include <string>

#include "ir/constants.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

constexpr int kFirstOpsetWithScatters = 11;

/// A column with the coordinate along this axis of each element of `shape`.
Value coordinate_column(Editor& edit, const Dims& shape, int axis, DType type) {
  return edit.reshape(edit.expand(counting(edit, shape, axis, type), shape), {shape.product(), 1});
}

/// The data of a GatherND or a ScatterND as a table, with a row for each place that its indices can name.
Dims table_of(Value value) {
  const auto batch_axes = static_cast<int>(value->attributes().integer("batch_dims", 0));
  const Dims shape =
      around(value->input(0)->shape, batch_axes, batch_axes + static_cast<int>(value->input(1)->shape.back()) - 1);
  return {shape[0] * shape[1], shape[2]};
}

/// A column with the row of that table for each index.
Value row_numbers(Editor& edit, Value value) {
  const auto batch_axes = static_cast<int>(value->attributes().integer("batch_dims", 0));
  const Dims& shape = value->input(0)->shape;
  const std::int64_t batches = shape.sub(0, batch_axes).product();
  const auto depth = static_cast<int>(value->input(1)->shape.back());
  const std::int64_t count = value->input(1)->elements() / depth;
  const Value indices = edit.cast(edit.reshape(value->input(1), {count, depth}), DType::kInt32);
  Value rows = batches > 1 ? coordinate_column(edit, {batches, count / batches}, 0, DType::kInt32) : nullptr;
  for (int i = 0; i < depth; ++i) {
    const auto length = static_cast<double>(shape[batch_axes + i]);
    const Value place = counted_from_start(edit, edit.slice(indices, 1, i, i + 1), length);
    rows = rows != nullptr ? edit.binary("Add", edit.binary("Mul", rows, length), place) : place;
  }
  return rows;
}

Value gather_of_rows(Editor& edit, Value value) {
  const Value rows = row_numbers(edit, value);
  return edit.gather(edit.reshape(value->input(0), table_of(value)), 0, edit.reshape(rows, {rows->elements()}));
}

/// Of the two scatters, only ScatterElements takes codes, and only ScatterND reduces in float.
Value scatter_of_rows(Editor& edit, Value value) {
  const Value table = edit.reshape(value->input(0), table_of(value));
  const Value rows = row_numbers(edit, value);
  const Value updates = edit.reshape(value->input(2), {rows->elements(), table->shape[1]});
  if (value->attributes().text("reduction", "none") != "none")
    return edit.like(value, {table, edit.cast(rows, DType::kInt64), updates}, table->shape);
  return edit.op("ScatterElements", {table, edit.expand(rows, updates->shape), updates}, table->shape);
}

Value scatter_by_coordinates(Editor& edit, Value value) {
  const std::string reduction = value->attributes().text("reduction");
  if (reduction != "add" && reduction != "mul") return nullptr;
  const Value indices = edit.cast(value->input(1), DType::kInt64);
  std::vector<Value> columns;
  columns.reserve(value->rank());
  for (int axis = 0; axis < value->rank(); ++axis) {
    columns.push_back(axis == axis_of(value, 0) ? edit.reshape(indices, {indices->elements(), 1})
                                                : coordinate_column(edit, indices->shape, axis, DType::kInt64));
  }
  const Value whole = edit.concat(columns, 1);
  return edit.op("ScatterND", {value->input(0), whole, edit.reshape(value->input(2), {indices->elements()})},
                 value->shape, {{"reduction", reduction}});
}

/// Its indices count through the whole result, unless that is given a shape of its own.
Value unpool_as_scatter(Editor& edit, Value value) {
  const Value places = value->input(1);
  const Value zeros = edit.expand(constant_for(edit, value->rounding, {}, value->type, {0}), {1, value->elements()});
  const Dims row{1, places->elements()};
  const Value scattered =
      edit.op("ScatterElements", {zeros, edit.reshape(places, row), edit.reshape(value->input(0), row)}, zeros->shape,
              {{"axis", std::int64_t{1}}});
  return edit.reshape(scattered, value->shape);
}

Value with_whole_indices(Editor& edit, Value value) {
  if (value->fixed) return nullptr;
  if (value->is("MaxUnpool") && edit.network().opset >= kFirstOpsetWithScatters) return unpool_as_scatter(edit, value);
  if ((value->is("GatherND") || value->is("ScatterND")) && table_of(value)[0] <= to_int64(highest(DType::kInt32)))
    return edit.reshape(value->is("GatherND") ? gather_of_rows(edit, value) : scatter_of_rows(edit, value),
                        value->shape);
  return value->is("ScatterElements") ? scatter_by_coordinates(edit, value) : nullptr;
}

}  // namespace

Rewrite whole_indices() {
  return {
      .name = "whole-indices",
      .summary = "give a GatherND, a scatter or a MaxUnpool the whole coordinates of each element",
      .choice = Choice::kRepair,
      .evidence =
          "The provider leaves a GatherND with batch axes, and a ScatterElements that adds or multiplies, to the CPU.",
      .apply = one_repair<with_whole_indices>};
}

}  // namespace hexfit::rewrite::restate
