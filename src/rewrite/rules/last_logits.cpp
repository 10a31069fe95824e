// To read a prompt, a decoder needs the logits of its last token alone. The head and most of the last layer then work
// on one row.
#include "rewrite/match/layers.h"
#include "rewrite/match/selection.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// Whether each row has a score for each entry of a table that the model's tokens are looked up in.
bool holds_logits(const Network& network, Value value) {
  return std::ranges::any_of(*network.nodes, [&](const Node& node) {
    const Value rows = node.outputs.data();
    if (!rows->is("Gather") || rows->fixed || !rows->input(0)->fixed || rows->input(0)->rank() != 2 ||
        axis_of(rows, 0) != 0)
      return false;
    return rows->input(0)->shape[0] == value->shape[2] &&
           rows->input(1)->elements() == value->shape[0] * value->shape[1];
  });
}

/// A decoder that takes embeddings has no such table, but it has a cache, and a head wider than its layers.
bool is_head_of_a_decoder(const Network& network, Value value) {
  const std::optional<Linear> head = linear_of(value);
  return head && head->input->shape.back() < value->shape[2] &&
         std::ranges::any_of(
             *network.nodes, [](const Node& node) { return cache_of(node.outputs.data()).has_value(); });
}

Value with_last_token_only(Editor& edit, Value value) {
  if (!value->is_output || value->rank() != 3 || value->shape[1] == 1 || !is_float(value->type) || value->fixed)
    return nullptr;
  if (!holds_logits(edit.network(), value) && !is_head_of_a_decoder(edit.network(), value)) return nullptr;
  Box last = Box::whole(value->shape);
  last.lo[1] = last.hi[1] - 1;
  const Value part =
      value->readers.empty() ? compute_part(edit, value, selection_of(value->shape, last)).value : nullptr;
  edit.change_output(value, {.type = value->type, .slice = IoChange::Range{1, last.lo[1], last.hi[1]}}, part);
  return nullptr;
}

}  // namespace

Rewrite last_logits() {
  return {.name = "last-logits",
          .summary = "give only the last token's logits",
          .choice = Choice::kUnlessSlower,
          .io = IoKind::kLogits,
          .evidence = "With new-cache-rows, SmolLM2 reading 128 tokens: 8.45 to 5.65 ms.",
          .apply = one_pass<with_last_token_only>};
}

}  // namespace hexfit::rewrite
