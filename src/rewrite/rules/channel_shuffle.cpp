// A channel shuffle, or the reverse of a pixel shuffle, by transposes of rank 4. The provider has an operator for each
// as exporters write it, so these are apart from lower-rank, and the search can leave them as they are.
#include "rewrite/match/shuffle.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value shuffled_at_rank_4(Editor& edit, Value value) {
  for (const Moves& moves : moves_to(value)) {
    if (is_fused_by_provider(moves, value)) return shuffled(edit, moves.source, moves.shuffle, value->shape);
  }
  return nullptr;
}

}  // namespace

Rewrite channel_shuffle() {
  return {.name = "channel-shuffle",
          .summary = "shuffle channels, and pixels into channels, at rank 4",
          .exactness = Exactness::kExact,
          .evidence = "@",
          .apply = one_pass<shuffled_at_rank_4>};
}

}  // namespace hexfit::rewrite
