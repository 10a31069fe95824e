// Norms by their definitions. A group norm is an instance norm of the groups, and then a scale and a shift.
#include <algorithm>
#include <cmath>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// `x` over `size`, which is zero only where `x` is. No quotient is larger than `most`.
Term over_size(const Term& x, const Term& size, double most) {
  const Term divisor = where(holds(size, "Greater", 0), size, x.formula->number(1));
  return x.formula->computed(x.formula->edit().binary("Div", x.value, divisor.value), {{-most, most}});
}

Term unit_length(Formula& f, Value value) {
  const Term x = f.of(f.edit().reshape(value->input(0), around(value->shape, axis_of(value, -1))));
  const bool is_l1 = value->attributes().integer("p", 2) == 1;
  return over_size(x, is_l1 ? reduced("ReduceSum", abs(x), {1}) : sqrt(reduced("ReduceSum", square(x), {1})), 1);
}

Term unit_variance(Formula& f, Value value) {
  Places listed_axes = value->attributes().ints("axes", {0, 2, 3});
  for (std::int64_t& axis : listed_axes) axis += axis < 0 ? value->rank() : 0;
  const Dims axes(listed_axes);
  const Term x = f.of(value->input(0));
  const Term centred = x - reduced("ReduceMean", x, axes);
  return over_size(centred, sqrt(reduced("ReduceMean", square(centred), axes)),
                   std::sqrt(static_cast<double>(permuted(value->shape, axes).product())));
}

/// One value for each channel, to go with the rank 3 of `around`. Before opset 21 a group norm has one for each group.
Term by_channel(Formula& f, Value norm, int operand) {
  const Term term = f.of(norm->input(operand));
  const std::int64_t count = term.value->elements();
  const Value spread = repeated(f.edit(), f.edit().reshape(term.value, {count, 1}), {count, norm->shape[1] / count});
  return term.moved(f.edit().reshape(spread, {norm->shape[1], 1}));
}

Term norm_of_groups(Formula& f, Value value) {
  Editor& edit = f.edit();
  const std::int64_t groups = value->attributes().integer("num_groups", 1);
  const Dims channels = around(value->shape, 1);
  const Dims shape{channels[0], groups, channels[1] / groups, channels[2]};
  const Term x = f.of(edit.reshape(value->input(0), shape));
  const Value ones = f.constant({groups}, std::vector<double>(groups, 1)).value;
  const Value zeros = f.is_quantized() ? edit.dequantized({groups}, std::vector<double>(groups),
                                                          {x.value->rounding->scale / highest(x.value->rounding->codes),
                                                           0, DType::kInt32, x.value->rounding->domain},
                                                          value->type)
                                       : f.constant({groups}, std::vector<double>(groups)).value;
  const auto epsilon = static_cast<float>(value->attributes().real("epsilon", 1e-5));
  const double most = std::sqrt(static_cast<double>(shape[2] * shape[3]));
  const Term normal = f.computed(
      edit.op("InstanceNormalization", {x.value, ones, zeros}, shape, {{"epsilon", epsilon}}), {{-most, most}});
  const Term scaled = normal.moved(edit.reshape(normal.value, channels)) * by_channel(f, value, 1);
  return scaled + by_channel(f, value, 2);
}

Term norm_by_statistics(Formula& f, Value value) {
  const Term x = f.of(f.edit().reshape(value->input(0), around(value->shape, 1)));
  const Term deviation = sqrt(by_channel(f, value, 4) + value->attributes().real("epsilon", 1e-5));
  const Term factor = by_channel(f, value, 1) / deviation;
  const Term centred = x - by_channel(f, value, 3);
  const Term scaled = centred * factor;
  return scaled + by_channel(f, value, 2);
}

Value spelled_norm(Editor& edit, Value value, const Context& context) {
  Term (*spell)(Formula&, Value) = nullptr;
  if (value->is("LpNormalization")) spell = unit_length;
  if (value->is("MeanVarianceNormalization")) spell = unit_variance;
  if (value->is("GroupNormalization") && (!value->rounding || value->input(0)->rounding)) spell = norm_of_groups;
  if (value->is("BatchNormalization") && value->node->outputs.size() == 1 && value->rank() >= 2 &&
      value->attributes().integer("training_mode", 0) == 0 &&
      std::all_of(value->node->inputs.begin() + 1, value->node->inputs.end(),
                  [&](Value one) { return one->type == value->type && one->elements() == value->shape[1]; }))
    spell = norm_by_statistics;
  if (spell == nullptr || value->fixed) return nullptr;
  Formula f(edit, value, context);
  return edit.reshape(f.result(spell(f, value)), value->shape);
}

}  // namespace

Rewrite spell_norms() {
  return {.name = "spell-norms",
          .summary = "write a norm that the NPU lacks by its formula",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves L1 and mean-variance norms to the CPU, and stops at some group norms.",
          .apply = one_repair<spelled_norm>};
}

}  // namespace hexfit::rewrite::restate
