// Reshapes and transposes in a row become one move or none. A transpose also passes the elementwise steps after it, if
// that brings it to its inverse.
#include "base/ranges.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// `value` transposed by `perm`, computed with no transpose at run time; or null.
Value turned_for_free(Editor& edit, Value value, const Dims& perm, int& cancelled, int depth) {
  constexpr int kMostSteps = 6;
  if (value->elements() == 1 && value->rank() <= 1) return value;
  if (value->fixed) return edit.transpose(edit.reshape(value, padded_to_rank(value->shape, perm.size())), perm);
  if (value->rank() != perm.size()) return nullptr;
  if (value->is("Transpose") && perm_of(value) == inverse(perm)) {
    ++cancelled;
    return edit.current(value->input(0));
  }
  if (!value->read_once() || depth == kMostSteps || !(is_elementwise(value) || is_softmax_of_rows(value)))
    return nullptr;
  if (value->is("Softmax") && perm.back() != perm.size() - 1) return nullptr;
  std::vector<Value> operands = value->node->inputs;
  for (Value& operand : operands) {
    if (operand == nullptr) continue;
    operand = turned_for_free(edit, operand, perm, cancelled, depth + 1);
    if (operand == nullptr) return nullptr;
  }
  return edit.like(value, operands, permuted(value->shape, perm));
}

Value cancelled_across_steps(Editor& edit, Value value) {
  if (!value->is("Transpose") || value->fixed) return nullptr;
  int cancelled = 0;
  const Value turned = turned_for_free(edit, value->input(0), perm_of(value), cancelled, 0);
  return cancelled > 0 ? turned : nullptr;
}

}  // namespace

Rewrite cancel_layouts() {
  return {.name = "cancel-layouts",
          .summary = "merge or cancel reshapes and transposes",
          .exactness = Exactness::kExact,
          .evidence = "It harms MobileViT (4.00 to 5.21 ms). Published for a device: another network, 7.37 to 2.56 ms.",
          .apply = [](const Network& network, const Context&) {
            return merge_moves(apply_rule(network, cancelled_across_steps), false);
          }};
}

}  // namespace hexfit::rewrite
