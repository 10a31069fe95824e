// A mask of -inf makes a row that is masked whole into NaN, so exporters guard each softmax with IsNaN and Where. With
// a finite mask the guard can go, and a quantiser can find a scale for the scores. Without a guard, a
// mask that is finite in float32 but not in float16 is still mended.
#include <cmath>
#include <map>

#include "base/ranges.h"
#include "onnx/write/fold_constants.h"
#include "rewrite/match/layers.h"
#include "rewrite/match/masks.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// float16 holds the first. Quantised scores share their scale with the mask: the second is Qualcomm's own choice, and
/// at 8 bits it would take most of the codes.
constexpr double kFloatMask = -1e4;
constexpr double kMaskAt16Bits = -100;
constexpr double kMaskAt8Bits = -32;
constexpr int kMostMaskSteps = 8;

/// Which masks are raised to kFloatMask.
enum class Raised : std::uint8_t {
  kAll,          ///< A guard is to go, so none may be missed.
  kOverflowing,  ///< Only constants that float16 would make infinite. What cannot be seen stays.
};

bool is_raised(double value, Raised which) {
  return which == Raised::kAll ? value <= kFloatMask : std::isfinite(value) && value < -highest(DType::kFloat16);
}

/// A constant with its masking values raised. Smaller ones are biases, and stay. Null if its values are absent.
Value constant_with_floor(Editor& edit, Value mask, Raised which) {
  if (!mask->constant || !mask->constant->available() || mask->elements() > kMostFoldedElements) return nullptr;
  const std::shared_ptr<const Patch> old = mask->constant->load();
  const std::vector<double> values =
      mapped(old->values, [&](double value) { return is_raised(value, which) ? kFloatMask : value; });
  return values == old->values ? mask : edit.constant(mask->shape, mask->type, values);
}

/// `mask` with that done to each constant in it. Null if what it may hold cannot be seen.
Value with_floor(Editor& edit, Value mask, Raised which, int depth = 0) {
  if (mask->fixed) return constant_with_floor(edit, mask, which);
  if (depth == kMostMaskSteps) return nullptr;
  std::vector<Value> operands = mask->node->inputs;
  const auto raise = [&](int index) {
    const Value raised = with_floor(edit, operands[index], which, depth + 1);
    if (raised != nullptr) operands[index] = raised;
    return raised != nullptr || which == Raised::kOverflowing;
  };
  bool seen = false;
  if (is_cast_flag(mask) || is_complement(mask)) return mask;
  if (mask->is("Where")) seen = raise(1) && raise(2);
  if (mask->is("Add")) seen = raise(0) && raise(1);
  if (mask->is("Mul")) {
    const int constant = operands[0]->fixed ? 0 : 1;
    seen = uniform_value(operands[constant]) &&
           (is_cast_flag(operands[1 - constant]) || is_complement(operands[1 - constant])) && raise(constant);
  }
  if (is_reshape(mask) || is_broadcast(mask) || mask->is("Slice")) seen = raise(0);
  if (!seen) return nullptr;
  return operands == mask->node->inputs ? mask : edit.like(mask, operands, mask->shape);
}

class MaskRule {
 public:
  explicit MaskRule(const Context& context)
      : to_quantize_(context.will_be_quantized),
        fill_(context.will_have_8_bits ? kMaskAt8Bits : kMaskAt16Bits),
        limiter_(context.chip_has_float) {}

  Value operator()(Editor& edit, Value value) {
    const Value softmax = guarded_softmax(value);
    if (softmax != nullptr) {
      softmaxes.insert(softmax);
      edit.claim(value, value);  // The guard is the approximation, which the claim about the mask covers.
      return edit.current(softmax);
    }
    if ((!value->is("Softmax") && !value->is("LogSoftmax")) || value->rounding) return nullptr;
    const Raised which = has_guard(value) ? Raised::kAll : Raised::kOverflowing;
    const Value scores =
        to_quantize_ ? limiter_.limited(edit, value->input(0), fill_) : masked(edit, value->input(0), which);
    if (scores == value->input(0)) return nullptr;
    edit.claim(value, value);  // Each mask has its own claim.
    softmaxes.insert(value);
    return edit.like(value, {scores}, value->shape);
  }

  [[nodiscard]] const MaskLimiter& limiter() const { return limiter_; }

  std::set<Value> softmaxes;  ///< Those whose mask or guard has changed.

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

  static bool is_product(Value value) {
    while (const std::optional<Scaled> scaled = scaled_of(value)) value = scaled->operand;
    return value->is("MatMul") || value->is("Einsum");
  }

  static bool holds_scores(Value value) {
    for (int step = 0; step < kMostMaskSteps && value != nullptr && !value->fixed; ++step) {
      if (is_product(value)) return true;
      if (!is_elementwise(value) && !is_reshape(value)) break;
      value = value->input(value->is("Where") ? (value->input(1)->fixed ? 2 : 1) : value->input(0)->fixed ? 1 : 0);
    }
    return false;
  }

  /// Layers share a mask, so each is made finite once.
  Value finite(Editor& edit, Value mask, Raised which) {
    Value& known = masks_[{mask, which}];
    if (known == nullptr) known = with_floor(edit, mask, which);
    if (which == Raised::kOverflowing && (known == nullptr || known == mask)) return known = mask;
    if (known == nullptr) known = edit.binary("Max", mask, kFloatMask);
    edit.claim(edit.op("Sigmoid", {mask}, mask->shape), edit.op("Sigmoid", {known}, mask->shape));
    return known;
  }

  Value masked(Editor& edit, Value scores, Raised which) {
    if (is_product(scores)) return scores;
    if (is_reshape(scores)) {
      const Value inner = masked(edit, scores->input(0), which);
      return inner == scores->input(0) ? scores : edit.reshape(inner, scores->shape);
    }
    // Any other step may hide a mask, so the scores themselves get the floor.
    if (!scores->is("Add") && !scores->is("Where")) return finite(edit, scores, which);
    std::vector<Value> operands = scores->node->inputs;
    const int first = scores->is("Where") ? 1 : 0;
    for (int i = first; i < first + 2; ++i)
      operands[i] = holds_scores(operands[i]) ? masked(edit, operands[i], which) : finite(edit, operands[i], which);
    return operands == scores->node->inputs ? scores : edit.like(scores, operands, scores->shape);
  }

  bool to_quantize_;
  double fill_;
  MaskLimiter limiter_;
  std::map<std::pair<Value, Raised>, Value> masks_;
};

Network with_finite_masks(const Network& network, const Context& context) {
  MaskRule rule(context);
  Network result = apply_rule(network, std::ref(rule));
  result.flag_inputs.assign(rule.limiter().flag_inputs().begin(), rule.limiter().flag_inputs().end());
  return with_sites(result, network.sites + static_cast<int>(rule.softmaxes.size()));
}

}  // namespace

Rewrite finite_mask() {
  return {.name = "finite-mask",
          .summary = "make masks finite, and drop the NaN guard behind them",
          .exactness = Exactness::kApproximate,
          .choice = Choice::kUnlessSlower,
          .guards_quantizing = true,
          .evidence = "Four layers of SmolLM2: 4.00 to 3.70 ms. Only a row that is masked whole changes.",
          .apply = with_finite_masks};
}

}  // namespace hexfit::rewrite
