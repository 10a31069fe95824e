// Coordinates that an operator takes from the place of an index are constants, which can be joined to the indices.
#include <string>

#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// A column with the coordinate along this axis of each element of `shape`.
Value coordinate_column(Editor& edit, const Dims& shape, int axis, DType type) {
  return edit.reshape(edit.expand(counting(edit, shape, axis, type), shape), {shape.product(), 1});
}

Value gather_without_batch(Editor& edit, Value value) {
  const auto batch_axes = static_cast<int>(value->attributes().integer("batch_dims", 0));
  if (batch_axes == 0) return nullptr;
  const Value data = value->input(0);
  const Value indices = value->input(1);
  const std::int64_t batches = data->shape.sub(0, batch_axes).product();
  const auto depth = static_cast<int>(indices->shape.back());
  const std::int64_t count = indices->elements() / depth;
  const Value batch = coordinate_column(edit, {batches, count / batches}, 0, indices->type);
  const Value whole = edit.concat({batch, edit.reshape(indices, {count, depth})}, 1);
  const std::int64_t inner = value->elements() / count;
  const Value rows =
      edit.reshape(data, joined(joined({batches}, data->shape.sub(batch_axes, batch_axes + depth)), {inner}));
  return edit.reshape(edit.op("GatherND", {rows, whole}, {count, inner}), value->shape);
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

Value with_whole_indices(Editor& edit, Value value) {
  if (value->fixed) return nullptr;
  if (value->is("GatherND")) return gather_without_batch(edit, value);
  return value->is("ScatterElements") ? scatter_by_coordinates(edit, value) : nullptr;
}

}  // namespace

Rewrite whole_indices() {
  return {
      .name = "whole-indices",
      .summary = "give a GatherND or a scatter the whole coordinates of each element",
      .choice = Choice::kRepair,
      .evidence =
          "The provider leaves a GatherND with batch axes, and a ScatterElements that adds or multiplies, to the CPU.",
      .apply = one_repair<with_whole_indices>};
}

}  // namespace hexfit::rewrite::restate
