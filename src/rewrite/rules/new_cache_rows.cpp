// A decoder gives its whole cache back at each token, though the caller has all but the new rows already.
#include "rewrite/match/layers.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value with_new_rows_only(Editor& edit, Value value) {
  const std::optional<Cache> cache = value->is_output ? cache_of(value) : std::nullopt;
  if (!cache || cache->past->elements() == 0 || cache->rows->is_output) return nullptr;
  const IoChange::Range rows{cache->axis, cache->past->shape[cache->axis], value->shape[cache->axis]};
  edit.change_output(value, {.type = value->type, .slice = rows}, cache->rows);
  return nullptr;
}

}  // namespace

Rewrite new_cache_rows() {
  return {.name = "new-cache-rows",
          .summary = "give back only the new rows of each cache",
          .exactness = Exactness::kExact,
          .choice = Choice::kUnlessSlower,
          .io = IoKind::kCache,
          .evidence = "A decoder with 1,024 tokens cached: 5.73 to 3.96 ms.",
          .apply = one_pass<with_new_rows_only>};
}

}  // namespace hexfit::rewrite
