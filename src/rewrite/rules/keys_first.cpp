// One query times the transposed keys is the keys times that query as a column. The cache then needs no transpose, and
// turning one row into a column is a reshape.
#include "rewrite/match/shuffle.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value with_keys_first(Editor& edit, Value value) {
  if (!value->is("MatMul") || value->rank() < 3 || value->shape[value->rank() - 2] != 1) return nullptr;
  const Value query = value->input(0);
  const Value turned = value->input(1);
  if (query->rank() != value->rank() || turned->rank() != value->rank() || turned->fixed || !turned->read_once())
    return nullptr;
  const Dims swap = swap_last_two(value->rank());
  const Dims rows = permuted(turned->shape, swap);
  for (const Moves& moves : moves_to(turned)) {
    if (moves.shuffle.size() < 2 || moves.shuffle != shuffle_of(rows, swap)) continue;
    const std::vector<Value> operands{edit.reshape(moves.source, rows),
                                      edit.reshape(query, permuted(query->shape, swap))};
    return edit.reshape(edit.like(value, operands, permuted(value->shape, swap)), value->shape);
  }
  return nullptr;
}

}  // namespace

Rewrite keys_first() {
  return {.name = "keys-first",
          .summary = "multiply the keys by a single query, in place of turning them",
          .evidence = "Whisper-tiny's decoder: 2.32 to 2.21 ms. GPT-2: 13.3 to 12.7 ms.",
          .apply = one_pass<with_keys_first>};
}

}  // namespace hexfit::rewrite
