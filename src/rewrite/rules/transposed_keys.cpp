// Attention reads its keys transposed. Kept so by the caller, they need not be turned at each token.
#include "rewrite/match/layers.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// Whether its last two axes are exchanged, in whatever steps, before anything else reads it.
bool is_only_read_turned(Value value) {
  const Shuffle turn = shuffle_of(value->shape, swap_last_two(value->rank()));
  return turn.size() > 1 && !value->readers.empty() && std::ranges::all_of(value->readers, [&](const Node* reader) {
           Value end = reader->outputs.data();
           if (moves_to(end).empty()) return false;
           while (!ends_moves(end)) end = end->readers[0]->outputs.data();
           return std::ranges::any_of(
               moves_to(end), [&](const Moves& moves) { return moves.source == value && moves.shuffle == turn; });
         });
}

/// New keys that start within a block of the turned cache cost more than the turn saves.
bool is_cache_of_keys(Value value, const Context& context) {
  constexpr std::int64_t kBlockColumns = 32;
  const std::optional<Cache> cache = cache_of(value);
  return cache && cache->past->is(kInput) && cache->past->read_once() && cache->axis == value->rank() - 2 &&
         is_only_read_turned(value) && (context.forced || cache->past->shape[cache->axis] % kBlockColumns == 0);
}

Value with_keys_turned(Editor& edit, Value value, const Context& context) {
  if (value->rank() < 3 || !is_float(value->type)) return nullptr;
  const Dims perm = swap_last_two(value->rank());
  const IoChange change{.type = value->type, .perm = perm};
  if (value->is(kInput) && !value->is_output &&
      (is_only_read_turned(value) || is_cache_of_keys(value->readers[0]->outputs.data(), context)))
    return edit.transpose(edit.change_input(value, change), perm);
  if (!is_cache_of_keys(value, context) || !edit.current(value->input(0))->is("Transpose")) return nullptr;
  const Value keys =
      edit.concat({edit.current(value->input(0))->input(0), edit.transpose(value->input(1), perm)}, value->rank() - 1);
  edit.change_output(value, change, keys);
  return edit.transpose(keys, perm);
}

Network with_transposed_keys(const Network& network, const Context& context) {
  const Network result = one_pass<with_keys_turned>(network, context);
  return with_sites(result, network.sites + static_cast<int>(result.io_changes.size() - network.io_changes.size()));
}

}  // namespace

Rewrite transposed_keys() {
  return {.name = "transposed-keys",
          .summary = "take and give cached keys transposed",
          .exactness = Exactness::kExact,
          .io = IoKind::kLayout,
          .evidence = "SmolLM2 reading 128 tokens: 5.65 to 5.44 ms.",
          .apply = with_transposed_keys};
}

}  // namespace hexfit::rewrite
