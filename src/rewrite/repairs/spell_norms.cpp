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
  // Any number will do for zero, but in codes it must neither be rounded away nor widen the range.
  const double other = size.value->rounding && size.range().high > 0 ? size.range().high : 1;
  const Term divisor = where(holds(size, "Equal", 0), x.formula->number(other), size);
  return x.formula->computed(x.formula->edit().binary("Div", x.value, divisor.value), {{-most, most}});
}

Term unit_length(Formula& f, Value value) {
  const Term x = f.of(f.edit().reshape(value->input(0), around(value->shape, axis_of(value, -1))));
  const bool is_l1 = value->attributes().integer("p", 2) == 1;
  return over_size(x, is_l1 ? reduced("ReduceSum", abs(x), {1}) : sqrt(reduced("ReduceSum", square(x), {1})), 1);
}

/// One value for each channel, to go with the rank 3 of `around`. Before opset 21 a group norm has one for each group.
Term by_channel(Formula& f, Value norm, int operand) {
  const Term term = f.of(norm->input(operand));
  const std::int64_t count = term.value->elements();
  const Value spread = repeated(f.edit(), f.edit().reshape(term.value, {count, 1}), {count, norm->shape[1] / count});
  return term.moved(f.edit().reshape(spread, {norm->shape[1], 1}));
}

Term standardized(const Term& x, const Dims& axes, double epsilon) {
  const Term centred = x - reduced("ReduceMean", x, axes);
  return over_size(centred, sqrt(reduced("ReduceMean", square(centred), axes) + epsilon),
                   std::sqrt(static_cast<double>(permuted(x.value->shape, axes).product())));
}

Term unit_variance(Formula& f, Value value) {
  Places axes = value->attributes().ints("axes", {0, 2, 3});
  for (std::int64_t& axis : axes) axis += axis < 0 ? value->rank() : 0;
  return standardized(f.of(value->input(0)), Dims(axes), 0);
}

Term instance_norm(const Term& x, double epsilon) {
  Formula& f = *x.formula;
  // The chips without float have no instance norm in 16 bits.
  if (f.is_quantized()) return standardized(x, {2, 3}, epsilon);
  const auto all = [&](double value) {
    return f.constant({x.value->shape[1]}, std::vector(x.value->shape[1], value)).value;
  };
  return f.computed(f.edit().op("InstanceNormalization", {x.value, all(1), all(0)}, x.value->shape,
                                {{"epsilon", static_cast<float>(epsilon)}}),
                    {{}});
}

Term norm_of_groups(Formula& f, Value value) {
  const std::int64_t groups = value->attributes().integer("num_groups", 1);
  const Dims channels = around(value->shape, 1);
  const Term x = f.of(f.edit().reshape(value->input(0), {channels[0], groups, channels[1] / groups, channels[2]}));
  const Term normal = instance_norm(x, value->attributes().real("epsilon", 1e-5));
  const Term scaled = normal.moved(f.edit().reshape(normal.value, channels)) * by_channel(f, value, 1);
  return scaled + by_channel(f, value, 2);
}

/// The scale over the deviation. Quantised weights are not folded, so it is worked out here if it can be.
Term factor_of(Formula& f, Value norm) {
  const double epsilon = norm->attributes().real("epsilon", 1e-5);
  const std::shared_ptr<const Patch> scale = known_values(norm->input(1));
  const std::shared_ptr<const Patch> variance = known_values(norm->input(4));
  if (!scale || !variance) {
    const Term deviation = sqrt(by_channel(f, norm, 4) + epsilon);
    return by_channel(f, norm, 1) / deviation;
  }
  std::vector<double> factors = scale->values;
  for (std::size_t i = 0; i < factors.size(); ++i) factors[i] /= std::sqrt(variance->values[i] + epsilon);
  return f.constant({norm->shape[1], 1}, factors);
}

Term norm_by_statistics(Formula& f, Value value) {
  const Term x = f.of(f.edit().reshape(value->input(0), around(value->shape, 1)));
  const Term centred = x - by_channel(f, value, 3);
  const Term scaled = centred * factor_of(f, value);
  return scaled + by_channel(f, value, 2);
}

/// The second or third result of a layer norm.
Term layer_statistic(Formula& f, Value value) {
  const Value input = value->input(0);
  const Term x = f.of(f.edit().reshape(input, around(input->shape, axis_of(value, -1), input->rank() - 1)));
  const bool centres = value->is("LayerNormalization");
  Term mean = centres ? reduced("ReduceMean", x, {1}) : x;
  if (centres && value == &value->node->outputs[1]) return mean;
  const Term deviation =
      sqrt(reduced("ReduceMean", square(centres ? x - mean : x), {1}) + value->attributes().real("epsilon", 1e-5));
  return f.number(1) / deviation;
}

Value spelled_norm(Editor& edit, Value value, const Context& context) {
  Term (*spell)(Formula&, Value) = nullptr;
  if (value->is("LpNormalization")) spell = unit_length;
  if (value->is("MeanVarianceNormalization") && !value->attributes().has("epsilon") &&
      !value->attributes().ints("axes", {0}).empty())
    spell = unit_variance;
  if (value->is("GroupNormalization")) spell = norm_of_groups;
  if (value->is("BatchNormalization") && value->node->outputs.size() == 1 && value->rank() >= 2 &&
      value->attributes().integer("training_mode", 0) == 0 &&
      std::all_of(value->node->inputs.begin() + 1, value->node->inputs.end(),
                  [&](Value one) { return one->type == value->type && one->elements() == value->shape[1]; }))
    spell = norm_by_statistics;
  if ((value->is("LayerNormalization") || value->is("SimplifiedLayerNormalization")) &&
      value != value->node->outputs.data() && value->type == value->input(0)->type)
    spell = layer_statistic;
  if (spell == nullptr || value->fixed) return nullptr;
  constexpr int kFirstOpsetWithEqualFloats = 11;
  if (!value->is("BatchNormalization") && !edit.require_opset(kFirstOpsetWithEqualFloats)) return nullptr;
  Formula f(edit, value, context);
  if (!f.has_usable_codes()) return nullptr;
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
