// A norm sees the same elements together when neighbouring axes that it treats alike are merged.

#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

Value norm_of_rows(Editor& edit, Value value) {
  const int axis = axis_of(value, -1);
  if (axis == value->rank() - 1 && value->rank() <= kFastRank) return nullptr;
  const Dims row = value->shape.sub(axis);
  std::vector<Value> operands = value->node->inputs;
  operands[0] = edit.reshape(operands[0], {1, value->elements() / row.product(), row.product()});
  for (std::size_t i = 1; i < operands.size(); ++i) {
    if (operands[i] == nullptr) continue;
    const Dims own = padded_to_rank(operands[i]->shape, value->rank());
    if (own.sub(0, axis).product() != 1) return nullptr;
    operands[i] = edit.reshape(repeated(edit, edit.reshape(operands[i], own.sub(axis)), row), {row.product()});
  }
  return edit.like(value, operands, operands[0]->shape, {{"axis", std::int64_t{-1}}});
}

Value norm_of_planes(Editor& edit, Value value) {
  if (value->rank() == kFastRank || value->rank() < 2) return nullptr;
  const Dims planes = around(value->shape, 1);
  const std::int64_t width = value->rank() > 2 ? value->shape.back() : 1;
  std::vector<Value> operands = value->node->inputs;
  operands[0] = edit.reshape(operands[0], {planes[0], planes[1], planes[2] / width, width});
  return edit.like(value, operands, operands[0]->shape);
}

Value reshaped_norm(Editor& edit, Value value) {
  if (value->fixed || value != value->node->outputs.data()) return nullptr;
  Value norm = nullptr;
  if (value->is("LayerNormalization") || value->is("RMSNormalization") || value->is("SimplifiedLayerNormalization")) {
    norm = norm_of_rows(edit, value);
    if (norm == nullptr && value->node->outputs.size() > 1) norm = edit.like(value, value->node->inputs, value->shape);
  }
  if (value->is("InstanceNormalization") || value->is("LRN") ||
      (value->is("BatchNormalization") && value->node->outputs.size() == 1))
    norm = norm_of_planes(edit, value);
  return norm != nullptr ? edit.reshape(norm, value->shape) : nullptr;
}

}  // namespace

Rewrite reshape_norms() {
  return {.name = "reshape-norms",
          .summary = "give a norm the rank and the one axis that the NPU takes",
          .exactness = Exactness::kExact,
          .choice = Choice::kRepair,
          .evidence = "The provider leaves a norm to the CPU at rank 5, and a layer norm over several axes.",
          .apply = one_repair<reshaped_norm>};
}

}  // namespace hexfit::rewrite::restate
