// Nodes that give their operand back. Exporters leave many, and each hides a pattern from the other rewrites.
#include "base/ranges.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

bool is_zeros(const std::optional<Attributes::Ints>& values) {
  return values && std::ranges::all_of(*values, [](std::int64_t value) { return value == 0; });
}

/// The operand that has the elements of `value`, in their order.
Value unchanged_operand(Value value) {
  const Value first = value->input(0);
  if (value->is("Identity") || value->is("Cast") || value->is("CastLike") || is_broadcast(value) || slice_of(value))
    return first;
  if (value->is("Dropout")) {
    const bool trains = value->input(2) != nullptr && uniform_value(value->input(2)) != 0;
    return value == value->node->outputs.data() && !trains ? first : nullptr;
  }
  if (value->is("Pad")) return is_zeros(listed(value, "pads", 1)) ? first : nullptr;
  if (value->is("Transpose")) return shuffle_of(first->shape, perm_of(value)).size() <= 1 ? first : nullptr;
  if (is_reshape(value)) return value->shape == first->shape ? first : nullptr;
  if (value->is("Concat")) return *std::ranges::max_element(value->node->inputs, {}, &Tensor::elements);
  const bool commutes = value->is("Add") || value->is("Mul") || value->is("And") || value->is("Or");
  if (!commutes && !value->is("Sub") && !value->is("Div") && !value->is("Pow")) return nullptr;
  const double neutral = value->is("Add") || value->is("Sub") || value->is("Or") ? 0 : 1;
  if (uniform_value(value->input(1)) == neutral) return first;
  return commutes && uniform_value(first) == neutral ? value->input(1) : nullptr;
}

Value without_no_op(Editor& edit, Value value) {
  const Value operand = unchanged_operand(value);
  if (operand == nullptr || operand->type != value->type || operand->elements() != value->elements()) return nullptr;
  // Only the provider's own nodes may stand between an input and an output.
  if (value->is_output && (edit.current(operand)->is(kInput) || operand->fixed)) return nullptr;
  return edit.reshape(edit.current(operand), value->shape);
}

}  // namespace

Rewrite remove_no_ops() {
  return {.name = "remove-no-ops",
          .summary = "drop casts, slices, pads, transposes and factors that change nothing",
          .exactness = Exactness::kExact,
          .choice = Choice::kUnlessSlower,
          .evidence = "It gains no time itself, but uncovers the patterns of the others.",
          .apply = one_pass<without_no_op>};
}

}  // namespace hexfit::rewrite
