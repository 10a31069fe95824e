// The steps before a softmax are followed back to its product, and copied with a small fill in place of each masking
// constant. A Where becomes a sum. That holds however low the scores are, and it stays on an NPU without float: a
// quantiser leaves a Where of constants in float, but quantises a product with flags.
#include "rewrite/match/masks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/ranges.h"
#include "onnx/write/fold_constants.h"
#include "rewrite/match/layers.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

/// The mildest fill that exporters use, and one below which nothing is a bias.
constexpr double kMildestFill = -100;
constexpr double kSureFill = -1e4;

bool is_fill(Value value) { return uniform_value(value).value_or(0) <= kMildestFill; }
bool is_fill_of_any_sign(Value value) { return std::abs(uniform_value(value).value_or(0)) >= -kMildestFill; }

bool keeps_values(Value value) {
  return (only_moves_data(value) && !value->is("Concat")) || value->is("Identity") ||
         (value->is("Cast") && is_float(value->input(0)->type));
}

bool may_carry_mask(Value value) {
  constexpr auto kTypes = std::to_array<std::string_view>({"Add",
                                                           "Sub",
                                                           "Mul",
                                                           "Div",
                                                           "Sum",
                                                           "Min",
                                                           "Max",
                                                           "Where",
                                                           "Cast",
                                                           "Identity",
                                                           "Trilu",
                                                           "ScatterND",
                                                           "ScatterElements",
                                                           "Equal",
                                                           "Less",
                                                           "Greater",
                                                           "Not",
                                                           "And",
                                                           "Or",
                                                           "ReduceMin",
                                                           "ReduceMax",
                                                           "ReduceSum"});
  return !value->node->opaque && (only_moves_data(value) || contains(kTypes, value->node->op->type));
}

/// Where the zeros and ones of `value` come from: an input or a cast. Null if it may hold anything else. A float input
/// counts only once it is taken from 1, or 1 from it.
Value source_of_flags(Value value, bool inverted = false) {
  while (keeps_values(value)) value = value->input(0);
  if (value->is("Cast") || (inverted && value->is(kInput))) return value;
  if (value->is("Mul") && source_of_flags(value->input(1), inverted) != nullptr)
    return source_of_flags(value->input(0), inverted);
  if (!value->is("Sub") && !value->is("Add")) return nullptr;
  for (int side = 0; side < 2; ++side) {
    if (uniform_value(value->input(side)) == (value->is("Sub") ? 1 : -1))
      return source_of_flags(value->input(1 - side), true);
  }
  return nullptr;
}

/// Two masks are alike if they hide alike, whatever their fills.
void claim_alike(Editor& edit, Value before, Value after) {
  edit.claim(edit.unary("Sigmoid", before), edit.unary("Sigmoid", after));
}

Value refilled(Editor& edit, Value constant, double fill) {
  const double value = std::copysign(fill, uniform_value(constant).value());
  return uniform_value(constant) == value
             ? constant
             : edit.constant(constant->shape, constant->type,
                             std::vector(static_cast<std::size_t>(constant->elements()), value));
}

/// A bias that is low throughout hides nothing, so the fill counts from the highest value.
Value limited_constant(Editor& edit, Value mask, double fill) {
  const std::shared_ptr<const Patch> old = mask->constant->load();
  const double highest = std::ranges::max(old->values);
  const double base = highest > kSureFill ? std::min(highest, 0.0) : 0;
  const std::vector<double> values = mapped(
      old->values, [&](double value) { return value <= base + std::min(kMildestFill, fill) ? base + fill : value; });
  if (values == old->values || std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return mask;
  const Value result = edit.constant(mask->shape, mask->type, values);
  claim_alike(edit, mask, result);
  return result;
}

}  // namespace

MaskLimiter::Step MaskLimiter::walk(Editor& edit, Value value, double fill) {
  if (value == nullptr) return {};
  if (const auto known = steps_.find({value, fill}); known != steps_.end()) return known->second;
  const Step step = rebuild(edit, value, fill);
  return steps_[{value, fill}] = step;
}

MaskLimiter::Step MaskLimiter::rebuild(Editor& edit, Value value, double fill) {
  if (value->constant && value->constant->available() && value->elements() <= kMostFoldedElements) {
    const Value mask = is_float(value->type) && value->elements() > 0 ? limited_constant(edit, value, fill) : value;
    return {mask, mask != value ? 1 : 0};
  }
  if (value->is("MatMul") || value->is("Einsum"))
    return {value, 0, std::ranges::none_of(value->node->inputs, &Tensor::fixed)};
  if (value->is("Log") && source_of_flags(value->input(0)) != nullptr)
    return {edit.binary("Mul", edit.binary("Sub", value->input(0), 1), -fill), 1};
  if (!may_carry_mask(value) || value->node->outputs.size() > 1) return {value};
  std::vector<Value> operands = value->node->inputs;
  for (int side = 0; side < 2; ++side) {
    if (value->is("Where") && is_fill(operands[side + 1])) return from_where(edit, value, side + 1, fill);
    if (value->is("Mul") && is_fill_of_any_sign(operands[side]) && source_of_flags(operands[1 - side]) != nullptr)
      return from_flags(edit, value, operands[1 - side], fill);
  }
  if (const std::optional<Scaled> scaled = scaled_of(value)) {
    Step step = scaled->factor > 0 ? walk(edit, scaled->operand, fill / scaled->factor) : Step{scaled->operand};
    std::ranges::replace(operands, scaled->operand, step.value);
    step.value = step.value == scaled->operand ? value : edit.like(value, operands, value->shape);
    return step;
  }
  std::vector<Step> steps = mapped(operands, [&](Value operand) { return walk(edit, operand, fill); });
  Step result{value, 0, std::ranges::any_of(steps, &Step::has_scores)};
  const bool sums = value->is("Add") || value->is("Sum") || value->is("Sub");
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (operands[i] == nullptr) continue;
    if (sums && steps.size() == 2 && uniform_value(operands[i])) {
      // It shifts all alike, unless it cancels a fill: flags x 10000 - 10000.
      const bool cancels = steps[1 - i].masks > 0 && !result.has_scores && is_fill_of_any_sign(operands[i]);
      steps[i] = {cancels ? refilled(edit, operands[i], fill) : operands[i]};
    } else if (sums && !value->is("Sub") && result.has_scores && !steps[i].has_scores) {
      steps[i] = beside_scores(edit, steps[i], fill);
    }
    result.masks = sums ? result.masks + steps[i].masks : std::max(result.masks, steps[i].masks);
  }
  operands = mapped(steps, &Step::value);
  if (operands != value->node->inputs) result.value = edit.like(value, operands, value->shape);
  return result;
}

MaskLimiter::Step MaskLimiter::from_where(Editor& edit, Value where, int hidden, double fill) {
  const Value condition = walk(edit, where->input(0), fill).value;
  const Value cast = condition->is("Cast") ? condition->input(0) : nullptr;
  const bool has_flags =
      hidden == 1 && cast != nullptr && cast->type == where->type && source_of_flags(cast) != nullptr;
  const Value flags = has_flags ? cast : edit.cast(hidden == 1 ? condition : edit.unary("Not", condition), where->type);
  if (has_flags && source_of_flags(cast)->is(kInput)) flag_inputs_.insert(source_of_flags(cast)->name);
  Step step = walk(edit, where->input(3 - hidden), fill);
  const Value kept = step.value;
  const Value mask = edit.binary("Mul", flags, fill);
  step.value =
      edit.expand(kept == flags || uniform_value(kept) == 0 ? mask : edit.binary("Add", kept, mask), where->shape);
  ++step.masks;
  if (!has_flags) {
    const Value old = where->input(hidden);
    claim_alike(edit, hidden == 1 ? edit.where(condition, old, kept) : edit.where(condition, kept, old), step.value);
  }
  return step;
}

MaskLimiter::Step MaskLimiter::from_flags(Editor& edit, Value product, Value flags, double fill) {
  const Value old = other_operand(product, flags);
  const Value factor = refilled(edit, old, fill);
  if (const Value source = source_of_flags(flags); source->is(kInput)) flag_inputs_.insert(source->name);
  if (factor == old) return {product, 1};
  claim_alike(edit, old, factor);
  return {edit.like(product, {flags, factor}, product->shape), 1};
}

MaskLimiter::Step MaskLimiter::beside_scores(Editor& edit, const Step& mask, double fill) {
  Step& known = addends_[{mask.value, fill}];
  if (known.value != nullptr) return known;
  if (mask.masks > 1) return known = {edit.binary("Max", mask.value, fill), 1};
  const Value limited = mask.masks == 0 ? from_input(edit, mask.value, fill) : mask.value;
  return known = {limited, limited != mask.value ? 1 : mask.masks};
}

Value MaskLimiter::from_input(Editor& edit, Value mask, double fill) {
  if (mask->is(kInput)) {
    // A quantiser gives the operand of a Clip no scale, so the caller may still pass -inf.
    const bool clips = float_input_ && edit.require_opset(11);
    return edit.binary(clips ? "Clip" : "Max", mask, fill);
  }
  if (mask->fixed || !keeps_values(mask) || mask->node->outputs.size() > 1) return mask;
  std::vector<Value> operands = mask->node->inputs;
  operands[0] = from_input(edit, operands[0], fill);
  return operands == mask->node->inputs ? mask : edit.like(mask, operands, mask->shape);
}

}  // namespace hexfit::rewrite
