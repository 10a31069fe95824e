// One chain of products for each head of an attention block, with its own columns of the projections. Each head's
// scores are small, and no transpose has to bring the heads to the front.
#include "rewrite/match/layers.h"
#include "rewrite/match/selection.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// With more, the graph takes too long to compile.
constexpr std::int64_t kMostHeads = 32;

Value as_branches(Editor& edit, Value value) {
  if (value->rank() > 4 || !attention_of(value)) return nullptr;
  const int axis = value->rank() - 3;
  const std::int64_t heads = value->shape[axis];
  if (heads < 2 || heads > kMostHeads) return nullptr;
  std::vector<Value> branches;
  Box box = Box::whole(value->shape);
  for (box.hi[axis] = 1; box.hi[axis] <= heads; box.lo[axis] = box.hi[axis]++)
    branches.push_back(compute_part(edit, value, selection_of(value->shape, box)).value);
  edit.name_after(value);
  const Dims shape = padded_to_rank(value->shape, 4);
  const bool turns_next = value->read_once() && value->readers[0]->op->type == "Transpose";
  if (!turns_next && shape[2] > 1) return edit.concat(branches, axis);
  // Joined side by side, the heads lie as the next layer wants them, and this transpose cancels the one that follows.
  const Value joined = edit.reshape(edit.concat(branches, value->rank() - 1), {shape[0], shape[2], heads, shape[3]});
  return edit.reshape(edit.transpose(joined, {0, 2, 1, 3}), value->shape);
}

}  // namespace

Rewrite split_heads() {
  return {.name = "split-heads",
          .summary = "give each attention head its own branch",
          .choice = Choice::kWithItsGroup,
          .evidence = "@",
          .apply = one_pass<as_branches>};
}

}  // namespace hexfit::rewrite
