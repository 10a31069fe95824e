// Reductions by their definitions. A product multiplies the halves of its axis until one element is left.
#include <algorithm>
#include <cmath>
#include <optional>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

Term product_along(Term x, int axis) {
  Editor& edit = x.formula->edit();
  const auto part = [&](const Term& all, std::int64_t start, std::int64_t stop) {
    return all.moved(edit.slice(all.value, axis, start, stop));
  };
  std::vector<Term> odd_ones;
  for (std::int64_t length = x.value->shape[axis]; length > 1; length /= 2) {
    if (length % 2 != 0) odd_ones.push_back(part(x, length - 1, length));
    const Term front = part(x, 0, length / 2);
    x = front * part(x, length / 2, length / 2 * 2);
  }
  for (const Term& one : odd_ones) x = x * one;
  return x;
}

Term log_sum_exp(const Term& x, const Dims& axes) {
  const Term most = reduced("ReduceMax", x, axes);
  const Term gaps = x - most;
  const Term shares = x.formula->computed(x.formula->edit().unary("Exp", gaps.value), {{0, 1}});
  return most + log(reduced("ReduceSum", shares, axes));
}

Term spelled_reduction(Value value, Term x, const Dims& axes) {
  if (value->is("ReduceL1")) return reduced("ReduceSum", abs(x), axes);
  if (value->is("ReduceSumSquare")) return reduced("ReduceSum", square(x), axes);
  if (value->is("ReduceL2")) return sqrt(reduced("ReduceSum", square(x), axes));
  if (value->is("ReduceLogSum")) return log(reduced("ReduceSum", x, axes));
  if (value->is("ReduceLogSumExp")) return log_sum_exp(x, axes);
  for (const std::int64_t axis : axes) x = product_along(x, static_cast<int>(axis));
  return x;
}

Value by_definition(Editor& edit, Value value, const Context& context) {
  const bool suits_integers = value->is("ReduceL1") || value->is("ReduceSumSquare") || value->is("ReduceProd");
  const bool needs_float = value->is("ReduceL2") || value->is("ReduceLogSum") || value->is("ReduceLogSumExp");
  if (value->fixed || (!suits_integers && !(needs_float && is_float(value->type)))) return nullptr;
  const std::optional<Dims> axes = axes_of_reduction(value);
  if (!axes) return nullptr;
  Formula f(edit, value, context);
  return edit.reshape(f.result(spelled_reduction(value, f.of(value->input(0)), *axes)), value->shape);
}

}  // namespace

Rewrite spell_reductions() {
  return {.name = "spell-reductions",
          .summary = "write a reduction that the NPU lacks by sums, maxima and products",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves ReduceL1, ReduceSumSquare, ReduceLogSum and ReduceProd to the CPU.",
          .apply = one_repair<by_definition>};
}

}  // namespace hexfit::rewrite::restate
