// The NPU has no empty tensors, and no operator over an empty list. A Concat does without its empty operands, and what
// made them is then unread.
#include <algorithm>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

bool has_nothing_to_combine(Value value) {
  if (value->is("Max") || value->is("Min") || value->is("Sum") || value->is("Mean"))
    return value->node->inputs.size() == 1;
  const bool keeps_one =
      value->is("ReduceMax") || value->is("ReduceMin") || value->is("ReduceSum") || value->is("ReduceMean");
  return keeps_one && axes_of_reduction(value) == Dims{};
}

Network without_empty_operands(const Network& network, const Context& context) {
  const std::shared_ptr<const Rejections> rejected = context.forced ? nullptr : context.rejections(network);
  const auto is_rejected = [&](Value value) { return !rejected || rejected->nodes.contains(value->node); };
  return apply_rule(network, [&](Editor& edit, Value value) -> Value {
    if (!value->is("Concat")) return is_rejected(value) && has_nothing_to_combine(value) ? value->input(0) : nullptr;
    const auto is_dropped = [&](Value part) {
      return part->elements() == 0 && (is_rejected(part) || is_rejected(value));
    };
    if (std::ranges::none_of(value->node->inputs, is_dropped)) return nullptr;
    return edit.concat(filtered(value->node->inputs, [](Value part) { return part->elements() > 0; }),
                       axis_of(value, 0));
  });
}

}  // namespace

Rewrite drop_empty() {
  return {.name = "drop-empty",
          .summary = "drop empty operands, and operators that have nothing to combine",
          .exactness = Exactness::kExact,
          .choice = Choice::kRepair,
          .evidence = "The provider leaves a Slice with an empty result to the CPU.",
          .apply = without_empty_operands};
}

}  // namespace hexfit::rewrite::restate
