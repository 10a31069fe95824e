// Moves an Expand after the steps that follow it, which then work on the small tensor. An operator that broadcasts by
// itself takes the Expand away.
#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value unexpanded(Value value) {
  return value != nullptr && is_broadcast(value) && !value->fixed ? value->input(0) : value;
}

Value elementwise_first(Editor& edit, Value value, const std::vector<Value>& operands) {
  Dims shape;
  for (const Value operand : operands) {
    if (operand != nullptr) shape = broadcast_shape(shape, operand->shape).value();
  }
  // The NPU does not broadcast reliably above rank 4.
  if (shape == value->shape && value->rank() > 4) return nullptr;
  return edit.expand(edit.like(value, operands, shape), value->shape);
}

Value reshaped_first(Editor& edit, Value value, Value small) {
  const Dims& wide = value->input(0)->shape;
  Dims shape = value->shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::optional<int> own = shape[axis] == 1 ? std::optional(0) : same_axis(value->shape, axis, wide);
    if (!own) return nullptr;
    if (shape[axis] > 1) shape[axis] = small->shape[*own];
  }
  return edit.expand(edit.reshape(small, shape), value->shape);
}

Value computed_first(Editor& edit, Value value) {
  const auto given = mapped(value->node->inputs, [&](Value input) { return edit.current(input); });
  const std::vector<Value> operands = mapped(given, unexpanded);
  if (operands == given) return nullptr;
  if (value->is("PRelu")) return nullptr;  // Its slope alone may be broadcast.
  if (is_elementwise(value)) return elementwise_first(edit, value, operands);
  if (operands[0] == given[0]) return nullptr;
  const auto small = [&] { return edit.reshape(operands[0], padded_to_rank(operands[0]->shape, given[0]->rank())); };
  if (is_broadcast(value)) return edit.expand(operands[0], value->shape);
  if (is_reshape(value)) return reshaped_first(edit, value, small());
  if (value->is("Transpose")) return edit.expand(edit.transpose(small(), perm_of(value)), value->shape);
  std::optional<Box> box = value->is("Slice") ? slice_of(value) : std::nullopt;
  if (!box) return nullptr;
  const Value source = small();
  for (int axis = 0; axis < box->rank(); ++axis) {
    if (source->shape[axis] == 1) std::tie(box->lo[axis], box->hi[axis]) = std::pair(0, 1);
  }
  return edit.expand(edit.slice(source, *box), value->shape);
}

}  // namespace

Rewrite compute_before_broadcast() {
  return {.name = "compute-before-broadcast",
          .summary = "compute on a tensor before it is expanded, or without expanding it",
          .exactness = Exactness::kExact,
          .choice = Choice::kUnlessSlower,
          .evidence = "MiniLM with a branch for each head: 2.06 to 2.00 ms. Alone it gained nothing in two trials.",
          .apply = one_pass<computed_first>};
}

}  // namespace hexfit::rewrite
