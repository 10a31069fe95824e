// The NPU's fast kernels end at rank 4. An operator above it gets merged axes, and a transpose is taken in steps.
#include <algorithm>

#include "rewrite/match/folding.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value at_lower_rank(Editor& edit, Value value) {
  if (value->fixed || value->node->inputs.empty()) return nullptr;
  const std::vector<Moves> chains = moves_to(value);
  if (chains.empty()) {
    const Value folded = folded_operator(edit, value);
    return folded != nullptr ? edit.reshape(folded, value->shape) : nullptr;
  }
  if (std::ranges::any_of(chains, [&](const Moves& moves) { return is_fused_by_provider(moves, value); }))
    return nullptr;
  if (value->is("Transpose") && value->rank() > kFastRank) {
    // The last node of a fused shuffle decides for all of it.
    const Value next = value->read_once() ? value->readers[0]->outputs.data() : nullptr;
    const auto is_fused = [&](const Moves& moves) { return is_fused_by_provider(moves, next); };
    if (next != nullptr && std::ranges::any_of(moves_to(next), is_fused)) return nullptr;
    const Value source = edit.current(value->input(0));
    return shuffled(edit, source, chains[0].shuffle, value->shape);
  }
  const bool follows_change = is_reshape(value) && edit.current(value->input(0)) != value->input(0);
  return follows_change ? edit.reshape(edit.current(value->input(0)), value->shape) : nullptr;
}

}  // namespace

Rewrite lower_rank() {
  return {.name = "lower-rank",
          .summary = "keep every tensor at rank 4 or below",
          .exactness = Exactness::kExact,
          .choice = Choice::kUnlessSlower,
          .evidence = "Swin-T: 216 to 9.54 ms. Published for a device: attention in windows, 1,005 to 502 ms.",
          .apply = one_pass<at_lower_rank>};
}

}  // namespace hexfit::rewrite
