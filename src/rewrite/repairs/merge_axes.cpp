// An operator that works along some axes sees all those before them as one, and all those after them as another. The
// reshapes between two such operators then cancel.
#include <algorithm>
#include <optional>

#include "base/ranges.h"
#include "ir/constants.h"
#include "rewrite/match/folding.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// Where the operands broadcast along too many axes in turn, they are first repeated.
Value elementwise_of_rows(Editor& edit, Value value) {
  const Dims rows{value->elements() / value->shape.back(), value->shape.back()};
  const auto as_rows = [&](Value operand) {
    if (operand == nullptr) return operand;
    return operand->elements() == 1 ? edit.reshape(operand, {})
                                    : edit.reshape(repeated(edit, operand, value->shape), rows);
  };
  return edit.like(value, mapped(value->node->inputs, as_rows), rows);
}

Value product_of_matrices(Editor& edit, Value value) {
  const Value a = value->input(0);
  const Value b = value->input(1);
  const Dims left = a->rank() > 1 ? a->shape : Dims{1, a->shape[0]};
  const Dims right = b->rank() > 1 ? b->shape : Dims{b->shape[0], 1};
  const std::int64_t depth = left.back();
  if (b->elements() == depth * right.back()) {
    const Value rows = edit.reshape(a, {1, a->elements() / depth, depth});
    return edit.like(value, {rows, edit.reshape(b, {depth, right.back()})}, with_extent(rows->shape, 2, right.back()));
  }
  const Dims batch = broadcast_shape(left.sub(0, left.size() - 2), right.sub(0, right.size() - 2)).value();
  const auto stacked = [&](Value operand, const Dims& shape) {
    const Dims matrix = shape.sub(shape.size() - 2);
    return edit.reshape(repeated(edit, edit.reshape(operand, shape), joined(batch, matrix)),
                        joined({batch.product()}, matrix));
  };
  return edit.like(value, {stacked(a, left), stacked(b, right)},
                   {batch.product(), left[left.size() - 2], right.back()});
}

/// The reduced axes are brought together behind the first of them.
Value reduction_of_one_axis(Editor& edit, Value value, const Dims& axes) {
  const Value x = value->input(0);
  const auto first = static_cast<int>(axes[0]);
  Dims perm = joined(axis_range(0, first), axes);
  for (int axis = first; axis < x->rank(); ++axis) {
    if (!contains(axes, axis)) perm.push_back(axis);
  }
  const Dims shape = around(permuted(x->shape, perm), first, first + axes.size() - 1);
  return edit.reduce(value->node->op->type, rearranged(edit, x, perm, shape), {1});
}

Value slice_by_axes(Editor& edit, Value value) {
  Value x = value->input(0);
  const std::optional<Box> box = slice_of(value);
  std::optional<Places> starts = box ? to_ints(box->lo) : listed(value, "starts", 1);
  const std::optional<Places> axes = box ? Places{} : listed(value, "axes", 3);
  const std::optional<Places> steps = box ? Places{} : listed(value, "steps", 4);
  if (!starts || !axes || !steps || (!box && !value->is("Slice"))) return nullptr;
  for (std::size_t i = 0; i < starts->size(); ++i) {
    const auto axis =
        static_cast<int>(axes->empty() ? static_cast<std::int64_t>(i) : ((*axes)[i] + x->rank()) % x->rank());
    const std::int64_t length = x->shape[axis];
    const std::int64_t first = std::clamp<std::int64_t>((*starts)[i] + ((*starts)[i] < 0 ? length : 0), 0, length - 1);
    x = taken(edit, x, axis, progression(first, value->shape[axis], steps->empty() ? 1 : (*steps)[i]));
  }
  return x;
}

/// An operator with an attribute "axis", whose first operands all have that axis and agree on the others.
Value along_middle_axis(Editor& edit, Value value, int axis, std::size_t tensors, std::int64_t extent) {
  std::vector<Value> operands = value->node->inputs;
  const Dims others = with_extent(operands[0]->shape, axis, 1);
  for (std::size_t i = 0; i < tensors; ++i) {
    if (with_extent(operands[i]->shape, axis, 1) != others) return nullptr;
    operands[i] = edit.reshape(operands[i], around(operands[i]->shape, axis));
  }
  NewAttributes changed{{"axis", std::int64_t{1}}};
  if (value->attributes().has("keepdims")) changed.emplace_back("keepdims", std::int64_t{1});
  return edit.like(value, operands, with_extent(operands[0]->shape, 1, extent), changed);
}

Value softmax_of_one_axis(Editor& edit, Value value) {
  constexpr int kFirstOpsetWithOneAxis = 13;
  const int axis = axis_of(value, -1);
  if (axis < value->rank() - 1 && edit.network().file_opset() >= kFirstOpsetWithOneAxis)
    return along_middle_axis(edit, value, axis, 1, value->shape[axis]);
  const Dims rows = around(value->shape, axis, value->rank() - 1).sub(0, 2);
  return edit.like(value, {edit.reshape(value->input(0), rows)}, rows, {{"axis", std::int64_t{1}}});
}

Value with_an_axis(Editor& edit, Value value) {
  const Value x = value->input(0);
  if (value->is("Softmax") || value->is("LogSoftmax")) return softmax_of_one_axis(edit, value);
  if (value->is("ArgMax") || value->is("ArgMin")) return along_middle_axis(edit, value, axis_of(value, 0), 1, 1);
  if (value->is("GatherElements") || value->is("ScatterElements"))
    return along_middle_axis(edit, value, axis_of(value, 0), value->node->inputs.size(),
                             value->shape[axis_of(value, 0)]);
  if (value->is("Concat"))
    return concatenated(edit, filtered(value->node->inputs, [](Value part) { return part->elements() > 0; }),
                        axis_of(value, 0));
  if (value->is("Gather"))
    return edit.gather(edit.reshape(x, around(x->shape, axis_of(value, 0))), 1,
                       edit.reshape(value->input(1), {value->input(1)->elements()}));
  const std::optional<double> axis = value->is("CumSum") ? uniform_value(value->input(1)) : std::nullopt;
  if (!axis) return nullptr;
  const Dims shape = around(x->shape, static_cast<int>((to_int64(*axis) + x->rank()) % x->rank()));
  return edit.like(value, {edit.reshape(x, shape), edit.scalar(1, DType::kInt64)}, shape);
}

Value in_any_shape(Editor& edit, Value value) {
  const Value x = value->input(0);
  if (value->is("Transpose")) return rearranged(edit, edit.current(x), perm_of(value), value->shape);
  if (value->is("MatMul")) return product_of_matrices(edit, value);
  if (value->is("Expand") || value->is("Tile")) return repeated(edit, x, value->shape);
  if (value->is("Slice") || value->is("Split")) return slice_by_axes(edit, value);
  if (const std::optional<Dims> axes = axes_of_reduction(value))
    return axes->empty() ? nullptr : reduction_of_one_axis(edit, value, *axes);
  if (!is_elementwise(value)) return with_an_axis(edit, value);
  const Value folded = folded_operator(edit, value);
  return folded != nullptr ? folded : elementwise_of_rows(edit, value);
}

Value with_merged_axes(Editor& edit, Value value) {
  const auto is_high = [](Value one) { return one != nullptr && one->rank() > kFastRank; };
  if (value->fixed || value->node->inputs.empty() ||
      (!is_high(value) && std::ranges::none_of(value->node->inputs, is_high)))
    return nullptr;
  const Value result = in_any_shape(edit, value);
  return result != nullptr ? edit.reshape(result, value->shape) : nullptr;
}

}  // namespace

Rewrite merge_axes() {
  return {.name = "merge-axes",
          .summary = "compute at rank 4 or below what the NPU refuses at a higher rank",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves nearly every operator to the CPU above rank 5, and some at rank 5.",
          .apply = one_repair<with_merged_axes>};
}

}  // namespace hexfit::rewrite::restate
