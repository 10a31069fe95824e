// Attention reads its keys transposed. Kept so by the caller, they need not be turned at each token.
#include "rewrite/match/layers.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

bool is_only_read_turned(Value value) {
  return !value->readers.empty() && std::ranges::all_of(value->readers, [&](const Node* reader) {
    const Value turned = reader->outputs.data();
    return turned->is("Transpose") && perm_of(turned) == swap_last_two(value->rank());
  });
}

bool is_cache_of_keys(Value value) {
  const std::optional<Cache> cache = cache_of(value);
  return cache && cache->past->is(kInput) && cache->past->read_once() && cache->axis == value->rank() - 2 && is_only_read_turned(value);
}

Value with_keys_turned(Editor& edit, Value value) {
  if (value->rank() < 3 || !is_float(value->type)) return nullptr;
  const Dims perm = swap_last_two(value->rank());
  const IoChange change{.type = value->type, .perm = perm};
  if (value->is(kInput) && !value->is_output && (is_only_read_turned(value) || is_cache_of_keys(value->readers[0]->outputs.data())))
    return edit.transpose(edit.change_input(value, change), perm);
  if (!is_cache_of_keys(value) || !edit.current(value->input(0))->is("Transpose")) return nullptr;
  const Value keys = edit.concat({edit.current(value->input(0))->input(0), edit.transpose(value->input(1), perm)}, value->rank() - 1);
  edit.change_output(value, change, keys);
  return edit.transpose(keys, perm);
}

Network with_transposed_keys(const Network& network, const Context&) {
  Network result = apply_rule(network, with_keys_turned);
  result.sites = network.sites + static_cast<int>(result.io_changes.size() - network.io_changes.size());
  return result;
}

}  // namespace

Rewrite transposed_keys() {
  return {.name = "transposed-keys",
          .summary = "take and give cached keys transposed",
          .exactness = Exactness::kExact,
          .io = IoKind::kLayout,
          .evidence = "@",
          .apply = with_transposed_keys};
}

}  // namespace hexfit::rewrite
