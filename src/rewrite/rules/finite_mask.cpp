// A mask of -inf makes a row that is masked whole into NaN, so exporters guard each softmax with IsNaN and Where. With
// a finite mask the guard can go, and a quantiser can find a scale for the scores.
#include <cmath>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// float16 holds the first. The second is Qualcomm's own choice for quantised models, whose scores share its scale.
constexpr double kFloatMask = -1e4;
constexpr double kQuantizedMask = -100;
constexpr int kMostMaskSteps = 8;

/// `mask` with each constant in it raised to `floor`. Null if what it may hold cannot be seen.
Value with_floor(Editor& edit, Value mask, double floor, int depth = 0) {
  if (const std::optional<double> number = uniform_value(mask))
    return *number >= floor ? mask : edit.constant(mask->shape, mask->type, std::vector(mask->elements(), floor));
  if (mask->fixed) return edit.binary("Max", mask, edit.scalar(floor, mask->type));
  if (depth == kMostMaskSteps) return nullptr;
  std::vector<Value> operands = mask->node->inputs;
  const auto raise = [&](int index) {
    return (operands[index] = with_floor(edit, operands[index], floor, depth + 1)) != nullptr;
  };
  const auto is_flag = [](Value value) { return value->is("Cast") && !is_float(value->input(0)->type); };
  const auto is_inverted_flag = [&](Value value) { return value->is("Sub") && uniform_value(value->input(0)) == 1; };
  bool seen = false;
  if (is_flag(mask) || is_inverted_flag(mask)) return mask;
  if (mask->is("Where")) seen = raise(1) && raise(2);
  if (mask->is("Add")) seen = raise(0) && raise(1);
  if (mask->is("Mul")) {
    const int constant = operands[0]->fixed ? 0 : 1;
    seen = uniform_value(operands[constant]) &&
           (is_flag(operands[1 - constant]) || is_inverted_flag(operands[1 - constant])) && raise(constant);
  }
  if (is_reshape(mask) || is_broadcast(mask) || mask->is("Slice")) seen = raise(0);
  if (!seen) return nullptr;
  return operands == mask->node->inputs ? mask : edit.like(mask, operands, mask->shape);
}

class MaskRule {
 public:
  explicit MaskRule(const Context& context)
      : everywhere_(context.will_be_quantized), floor_(everywhere_ ? kQuantizedMask : kFloatMask) {}

  Value operator()(Editor& edit, Value value) {
    const Value softmax = guarded_softmax(value);
    if (softmax != nullptr) {
      edit.claim(value, value);  // The guard is the approximation, which the claim about the mask covers.
      return edit.current(softmax);
    }
    if (!value->is("Softmax") || value->rounding || !(everywhere_ || has_guard(value))) return nullptr;
    const Value scores = masked(edit, value->input(0), has_guard(value));
    return scores == value->input(0) ? nullptr : edit.like(value, {scores}, value->shape);
  }

 private:
  static Value guarded_softmax(Value value) {
    if (!value->is("Where") || !value->input(0)->is("IsNaN") || uniform_value(value->input(1)) != 0) return nullptr;
    const Value softmax = value->input(2);
    const bool guards =
        softmax->is("Softmax") && value->input(0)->input(0) == softmax && softmax->shape == value->shape;
    return guards && !softmax->rounding ? softmax : nullptr;
  }

  static bool has_guard(Value softmax) {
    return std::ranges::any_of(softmax->readers,
                               [&](const Node* reader) { return guarded_softmax(reader->outputs.data()) == softmax; });
  }

  static bool holds_scores(Value value) {
    for (int step = 0; step < kMostMaskSteps && value != nullptr && !value->fixed; ++step) {
      if (value->is("MatMul") || value->is("Einsum")) return true;
      if (!is_elementwise(value) && !is_reshape(value)) break;
      value = value->input(value->is("Where") ? (value->input(1)->fixed ? 2 : 1) : value->input(0)->fixed ? 1 : 0);
    }
    return false;
  }

  /// Layers share a mask, so each is made finite once.
  Value finite(Editor& edit, Value mask, bool must) {
    Value& known = masks_[mask];
    if (known == nullptr) known = with_floor(edit, mask, floor_);
    if (known == nullptr && must) known = edit.binary("Max", mask, edit.scalar(floor_, mask->type));
    if (known == nullptr) return mask;
    edit.claim(edit.op("Sigmoid", {mask}, mask->shape), edit.op("Sigmoid", {known}, mask->shape));
    return known;
  }

  Value masked(Editor& edit, Value scores, bool must) {
    if (!scores->is("Add") && !scores->is("Where")) return scores;
    std::vector<Value> operands = scores->node->inputs;
    const int first = scores->is("Where") ? 1 : 0;
    for (int i = first; i < first + 2; ++i)
      operands[i] = holds_scores(operands[i]) ? masked(edit, operands[i], must) : finite(edit, operands[i], must);
    return operands == scores->node->inputs ? scores : edit.like(scores, operands, scores->shape);
  }

  bool everywhere_;
  double floor_;
  std::unordered_map<Value, Value> masks_;
};

}  // namespace

Rewrite finite_mask() {
  return {
      .name = "finite-mask",
      .summary = "make masks finite and drop the NaN guard; changes only rows that are masked whole",
      .exactness = Exactness::kApproximate,
      .choice = Choice::kUnlessSlower,
      .evidence = "@",
      .apply = [](const Network& network, const Context& context) { return apply_rule(network, MaskRule(context)); }};
}

}  // namespace hexfit::rewrite
