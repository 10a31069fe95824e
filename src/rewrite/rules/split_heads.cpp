// One chain of products for each head of an attention block, with its own columns of the projections. Each head's
// scores are small, and no transpose has to bring the heads to the front.
#include "rewrite/match/layers.h"
#include "rewrite/match/selection.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// With more, the graph takes too long to compile.
constexpr std::int64_t kMostHeads = 32;

/// Branches lose with a batch, with heads that do not fill a block, and where a cache has to be cut for them.
bool is_known_to_lose(const Attention& block, const Part& branch) {
  constexpr std::int64_t kBlockChannels = 32;
  const Dims& shape = block.result->shape;
  return padded_to_rank(shape, 4)[0] > 1 || shape.back() % kBlockChannels != 0 ||
         block.scores->input(0)->shape.back() % kBlockChannels != 0 || branch.cut_results > 0;
}

Value as_branches(Editor& edit, Value value, const Context& context) {
  const std::optional<Attention> block = attention_of(value);
  if (value->rank() > 4 || !block) return nullptr;
  const int axis = value->rank() - 3;
  const std::int64_t heads = value->shape[axis];
  if (heads < 2 || heads > kMostHeads) return nullptr;
  std::vector<Value> branches;
  Box box = Box::whole(value->shape);
  for (box.hi[axis] = 1; box.hi[axis] <= heads; box.lo[axis] = box.hi[axis]++) {
    const Part branch = compute_part(edit, value, selection_of(value->shape, box));
    if (!context.forced && is_known_to_lose(*block, branch)) return nullptr;
    branches.push_back(branch.value);
  }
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
          .bias = {.in_float = 0.95, .quantized = 0.95},
          .evidence = "Four layers of ViT-B in float: 3.88 to 3.40 ms.",
          .apply = one_pass<as_branches>};
}

}  // namespace hexfit::rewrite
