// Elementwise functions by identities, chosen so that fp16 neither overflows nor cancels where the function does not.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string_view>

#include "rewrite/repairs/formula.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

Term at_least(const Term& x, double bound) { return max(x, x.formula->number(bound)); }
Term at_most(const Term& x, double bound) { return min(x, x.formula->number(bound)); }
double real_of(Value node, std::string_view key, double otherwise) { return node->attributes().real(key, otherwise); }

/// By the half angle, which has no pole at 1.
Term arc_sine(const Term& x, Value) {
  const Term below = 1 - x;
  const Term cosine = sqrt(below * (x + 1));
  return call("Atan", x / (cosine + 1), [](double value) { return std::atan(value); }) * 2;
}

Term hyperbolic_cosine(const Term& x, Value) {
  const Term rising = exp(x);
  return (rising + exp(x * -1)) * 0.5;
}

/// log(a + sqrt(a a + 1)), with the larger of a and 1 taken out before anything is squared.
Term area_sine(const Term& x, Value) {
  const Term size = abs(x);
  const Term larger = at_least(size, 1);
  const Term small = at_most(size, 1);
  const Term root = sqrt(square(small / larger) + 1);
  const Term rest = log(small + root);
  const Term magnitude = log(larger) + rest;
  return sign(x) * magnitude;
}

Term area_cosine(const Term& x, Value) {
  const Term lower = sqrt(x - 1);
  return log(x + lower * sqrt(x + 1));
}

Term area_tangent(const Term& x, Value) {
  const Term upper = log(x + 1);
  return (upper - log(1 - x)) * 0.5;
}

Term soft_plus(const Term& x, Value) {
  const Term tail = log(exp(abs(x) * -1) + 1);
  return at_least(x, 0) + tail;
}

/// x above zero, and alpha (exp(x / width) - 1) below it.
Term exponential_unit(const Term& x, double alpha, double width) {
  const Term below = (exp(at_most(x, 0) * (1 / width)) - 1) * alpha;
  return at_least(x, 0) + below;
}

Term shrunk(const Term& x, Value node) {
  const double limit = real_of(node, "lambd", 0.5);
  const double bias = real_of(node, "bias", 0);
  const Term zero = x.formula->number(0);
  const Term lowered = x - bias;
  const Term upper = where(holds(x, "Greater", limit), lowered, zero);
  const Term raised = x + bias;
  return where(holds(x, "Less", -limit), raised, upper);
}

Term clipped(const Term& x, Value node) {
  Term result = x;
  if (node->attributes().has("min")) result = at_least(result, real_of(node, "min", 0));
  if (node->input(1) != nullptr) result = max(result, x.formula->of(node->input(1)));
  if (node->attributes().has("max")) result = at_most(result, real_of(node, "max", 0));
  return node->input(2) != nullptr ? min(result, x.formula->of(node->input(2))) : result;
}

/// The remainder with the sign of x.
Term float_remainder(const Term& x, Value node) {
  const Term size = abs(x);
  const Term divisor = abs(x.formula->of(node->input(1)));
  const Term times = call("Floor", size / divisor, [](double value) { return std::floor(value); });
  const Term zero = x.formula->number(0);
  // The divisor may be infinite, and no times that is NaN.
  const Term rest = size - times * where(holds(times, "Greater", 0), divisor, zero);
  // A quotient that rounds up to a whole number takes one divisor too many.
  const Term restored = rest + divisor;
  const Term least = where(holds(rest, "Less", 0), restored, rest);
  return sign(x) * least;
}

Term sum_of_operands(const Term& x, Value node) {
  Term sum = x;
  for (std::size_t i = 1; i < node->node->inputs.size(); ++i) sum = sum + x.formula->of(node->node->inputs[i]);
  return sum;
}

using Identity = Term (*)(const Term& x, Value node);

const std::map<std::string_view, Identity>& identities() {
  static const std::map<std::string_view, Identity> kIdentities{
      {"Asin", arc_sine},
      {"Acos", [](const Term& x, Value node) { return std::numbers::pi / 2 - arc_sine(x, node); }},
      {"Cosh", hyperbolic_cosine},
      // The difference of two exponentials would cancel near zero.
      {"Sinh",
       [](const Term& x, Value node) {
         const Term cosine = hyperbolic_cosine(x, node);
         return tanh(x) * cosine;
       }},
      {"Asinh", area_sine},
      {"Acosh", area_cosine},
      {"Atanh", area_tangent},
      {"Reciprocal", [](const Term& x, Value) { return x.formula->number(1) / x; }},
      {"Softsign", [](const Term& x, Value) { return x / (abs(x) + 1); }},
      {"Softplus", soft_plus},
      {"Mish",
       [](const Term& x, Value) {
         return x * tanh(call("Softplus", x, [](double value) {
                  return std::log1p(std::exp(-std::abs(value))) + std::max(value, 0.0);
                }));
       }},
      {"Swish",
       [](const Term& x, Value node) {
         return x *
                call("Sigmoid", x * real_of(node, "alpha", 1), [](double value) { return 1 / (1 + std::exp(-value)); });
       }},
      {"Elu", [](const Term& x, Value node) { return exponential_unit(x, real_of(node, "alpha", 1), 1); }},
      {"Celu", [](const Term& x,
                  Value node) { return exponential_unit(x, real_of(node, "alpha", 1), real_of(node, "alpha", 1)); }},
      {"Selu",
       [](const Term& x, Value node) {
         return exponential_unit(x, real_of(node, "alpha", 1.67326319217681884765625), 1) *
                real_of(node, "gamma", 1.05070102214813232421875);
       }},
      {"HardSigmoid",
       [](const Term& x, Value node) {
         return at_most(at_least(x * real_of(node, "alpha", 0.2) + real_of(node, "beta", 0.5), 0), 1);
       }},
      {"ThresholdedRelu",
       [](const Term& x, Value node) {
         const Term zero = x.formula->number(0);
         return where(holds(x, "Greater", real_of(node, "alpha", 1)), x, zero);
       }},
      {"PRelu",
       [](const Term& x, Value node) {
         const Term slope = x.formula->of(node->input(1));
         const Term below = at_most(x, 0) * slope;
         return at_least(x, 0) + below;
       }},
      {"Shrink", shrunk},
      {"Clip", clipped},
      {"Mod", float_remainder},
      {"Sum", sum_of_operands},
      {"Mean", [](const Term& x, Value node) {
         return sum_of_operands(x, node) * (1 / static_cast<double>(node->node->inputs.size()));
       }}};
  return kIdentities;
}

/// Only an infinity, and zero, is no more than its half. The largest number would itself be infinite in fp16.
Value infinity_test(Editor& edit, Value value) {
  const bool above = value->attributes().integer("detect_positive", 1) != 0;
  const bool below = value->attributes().integer("detect_negative", 1) != 0;
  if ((!above && !below) || value->input(0)->rounding) return nullptr;
  const Value size = below ? edit.unary(above ? "Abs" : "Neg", value->input(0)) : value->input(0);
  const Value is_large = edit.compare("Greater", size, edit.scalar(1, size->type));
  return edit.binary("And", is_large, edit.compare("Equal", size, edit.binary("Mul", size, 0.5)));
}

Value by_identity(Editor& edit, Value value, const Context& context) {
  constexpr double kMostCeluAlpha = 16;
  if (value->fixed) return nullptr;
  if (value->is("IsInf")) return infinity_test(edit, value);
  const auto found = identities().find(value->node->op->type);
  if (found == identities().end() || (!is_float(value->type) && !value->is("Clip"))) return nullptr;
  Formula f(edit, value, context);
  if (f.is_quantized() && value->is("Mod")) return nullptr;  // A rounded quotient would step at the wrong places.
  if (value->is("Mod") && value->attributes().integer("fmod", 0) == 0) return nullptr;  // It has the divisor's sign.
  // Its identity cancels, and alpha multiplies what that loses.
  if (value->is("Celu") && std::abs(value->attributes().real("alpha", 1)) > kMostCeluAlpha) return nullptr;
  const Term result = found->second(f.of(value->input(0)), value);
  return f.is_too_coarse(result) ? nullptr : f.result(result);
}

}  // namespace

Rewrite spell_functions() {
  return {.name = "spell-functions",
          .summary = "write a function that the NPU lacks by an identity",
          .choice = Choice::kRepair,
          .evidence =
              "The provider leaves the inverse and hyperbolic functions, several activations, and a Clip with computed "
              "bounds to the CPU.",
          .apply = one_repair<by_identity>};
}

}  // namespace hexfit::rewrite::restate
