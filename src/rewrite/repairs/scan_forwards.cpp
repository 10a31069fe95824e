// The NPU finds the first extreme, and sums forwards with each element included. The other variants are those on an
// axis that is reversed or shifted.
#include <optional>

#include "ir/constants.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

Value last_extreme(Editor& edit, Value value) {
  if (value->attributes().integer("select_last_index", 0) == 0) return nullptr;
  const int axis = axis_of(value, 0);
  const Value x = value->input(0);
  const Value from_end =
      edit.like(value, {reversed(edit, x, axis)}, value->shape, {{"select_last_index", std::int64_t{0}}});
  return edit.binary("Sub", edit.scalar(static_cast<double>(x->shape[axis] - 1), value->type), from_end);
}

Value forward_sums(Editor& edit, Value value) {
  const bool exclusive = value->attributes().integer("exclusive", 0) != 0;
  const bool backwards = value->attributes().integer("reverse", 0) != 0;
  const std::optional<double> given = uniform_value(value->input(1));
  if (!given || (!exclusive && !backwards)) return nullptr;
  const Dims shape = around(value->shape, static_cast<int>((to_int64(*given) + value->rank()) % value->rank()));
  Value x = edit.reshape(value->input(0), shape);
  if (backwards) x = reversed(edit, x, 1);
  if (exclusive) x = edit.slice(edit.pad(x, {0, 1, 0}, {0, 0, 0}), 1, 0, shape[1]);
  const Value sums = edit.op("CumSum", {x, edit.scalar(1, DType::kInt64)}, shape);
  return edit.reshape(backwards ? reversed(edit, sums, 1) : sums, value->shape);
}

Value scanned_forwards(Editor& edit, Value value) {
  if (value->fixed) return nullptr;
  if (value->is("ArgMax") || value->is("ArgMin")) return last_extreme(edit, value);
  return value->is("CumSum") ? forward_sums(edit, value) : nullptr;
}

}  // namespace

Rewrite scan_forwards() {
  return {.name = "scan-forwards",
          .summary = "turn the axis round for an ArgMax of the last index, and shift or turn it for a CumSum",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves select_last_index, and an exclusive or reverse CumSum, to the CPU.",
          .apply = one_repair<scanned_forwards>};
}

}  // namespace hexfit::rewrite::restate
