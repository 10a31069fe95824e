// PyTorch's pixel shuffle finds a pixel's colours far apart among the channels (mode CRD). With the filters before it
// in another order they are neighbours (mode DCR), and move together.
#include "rewrite/match/filters.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// Between wide layers it is slower.
constexpr std::int64_t kMostColors = 4;

Value with_channels_in_order(Editor& edit, Value value, const std::vector<std::int64_t>& order) {
  if (!value->read_once()) return nullptr;
  if (has_movable_filters(value) && value->attributes().integer("group", 1) == 1)
    return with_filters_in_order(edit, value, value->input(0), order);
  const auto is_number = [](Value operand) {
    return operand == nullptr || (operand->fixed && operand->elements() == 1);
  };
  std::vector<Value> operands = value->node->inputs;
  if (!is_elementwise(value) || !std::all_of(operands.begin() + 1, operands.end(), is_number) ||
      operands[0]->shape != value->shape)
    return nullptr;
  operands[0] = with_channels_in_order(edit, operands[0], order);
  return operands[0] != nullptr ? edit.like(value, operands, value->shape) : nullptr;
}

Value with_colors_together(Editor& edit, Value value) {
  if (!value->is("DepthToSpace") || value->attributes().text("mode") != "CRD") return nullptr;
  const std::int64_t colors = value->shape[1];
  if (colors == 1 || colors > kMostColors) return nullptr;
  std::vector<std::int64_t> order(value->input(0)->shape[1]);
  for (std::int64_t i = 0; i < std::ssize(order); ++i)
    order[i] = i % colors * (std::ssize(order) / colors) + i / colors;
  const Value reordered = with_channels_in_order(edit, value->input(0), order);
  return reordered != nullptr ? edit.like(value, {reordered}, value->shape, {{"mode", "DCR"}}) : nullptr;
}

}  // namespace

Rewrite depth_to_space_order() {
  return {.name = "depth-to-space-order",
          .summary = "order the filters before an image's pixel shuffle so that colours stay together",
          .exactness = Exactness::kExact,
          .choice = Choice::kUnlessSlower,
          .evidence = "A 3x upscaler: 11.15 to 10.04 ms.",
          .apply = one_pass<with_colors_together>};
}

}  // namespace hexfit::rewrite
