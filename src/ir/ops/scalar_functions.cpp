// The scalar functions of elementwise programs. Values are doubles; `type` is the type of the result.
#include <cmath>
#include <numbers>

#include "base/ranges.h"
#include "ir/ops/program.h"

namespace hexfit {
namespace {

using Args = const double*;

constexpr VectorClass kSimple = VectorClass::kSimple;
constexpr VectorClass kCostly = VectorClass::kTranscendental;

double truth(bool value) { return value ? 1 : 0; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double maximum(double a, double b) { return a > b || std::isnan(a) ? a : b; }
double minimum(double a, double b) { return a < b || std::isnan(a) ? a : b; }
double clip(double x, double lo, double hi) { return std::min(std::max(x, lo), hi); }
double leaky(Args a, DType) { return a[0] < 0 ? a[0] * a[1] : a[0]; }

double gelu_tanh(Args a, DType) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return 0.5 * a[0] * (1 + std::tanh(kRootOfTwoOverPi * (a[0] + 0.044715 * a[0] * a[0] * a[0])));
}

double saturate(Args a, DType type) {
  return rounded(type, clip(is_float(type) ? a[0] : std::nearbyint(a[0]), lowest(type), highest(type)));
}

/// The second argument is the number of the first one's DType.
double reinterpret(Args a, DType type) {
  const bool known = a[1] >= 0 && a[1] <= static_cast<int>(DType::kFloat4E2M1);
  return known ? from_bits(type, to_bits(static_cast<DType>(static_cast<int>(a[1])), a[0])) : 0;
}

double floored_remainder(Args a, DType) {
  const double remainder = std::fmod(a[0], a[1]);
  return remainder != 0 && (remainder < 0) != (a[1] < 0) ? remainder + a[1] : remainder;
}

/// Two's complement, sign-extended to 64 bits, and back to a value of `type`.
std::uint64_t word(double x) { return to_bits(x < 0 ? DType::kInt64 : DType::kUInt64, x); }
double from_word(std::uint64_t pattern, DType type) {
  return from_bits(is_float(type) ? DType::kInt64 : type, pattern);
}

double shift_left(Args a, DType type) { return word(a[1]) < 64 ? from_word(word(a[0]) << word(a[1]), type) : 0; }
double shift_right(Args a, DType) {
  return std::floor(std::ldexp(a[0], -static_cast<int>(std::min<std::uint64_t>(word(a[1]), 65))));
}

constexpr auto kFunctions = std::to_array<ScalarFunction>({
    {"Add", 2, kSimple, [](Args a, DType) { return a[0] + a[1]; }},
    {"Sub", 2, kSimple, [](Args a, DType) { return a[0] - a[1]; }},
    {"Mul", 2, kSimple, [](Args a, DType) { return a[0] * a[1]; }},
    {"Div", 2, kCostly, [](Args a, DType) { return a[0] / a[1]; }},
    {"Pow", 2, kCostly, [](Args a, DType) { return std::pow(a[0], a[1]); }},
    {"Mod", 2, kCostly, floored_remainder},
    // An integer's remainder by zero is undefined. The dividend is what x - x / y * y gives, whatever the quotient.
    {"Fmod", 2, kCostly,
     [](Args a, DType type) { return a[1] == 0 && !is_float(type) ? a[0] : std::fmod(a[0], a[1]); }},
    {"Min", 2, kSimple, [](Args a, DType) { return minimum(a[0], a[1]); }},
    {"Max", 2, kSimple, [](Args a, DType) { return maximum(a[0], a[1]); }},
    {"Clip", 3, kSimple, [](Args a, DType) { return clip(a[0], a[1], a[2]); }},
    {"Where", 3, kSimple, [](Args a, DType) { return a[0] != 0 ? a[1] : a[2]; }},

    {"Identity", 1, kSimple, [](Args a, DType) { return a[0]; }},
    {"Cast", 1, kSimple, [](Args a, DType type) { return rounded(type, a[0]); }},
    {"SaturateCast", 1, kSimple, saturate},
    {"BitCast", 2, kSimple, reinterpret},
    {"Abs", 1, kSimple, [](Args a, DType) { return std::abs(a[0]); }},
    {"Neg", 1, kSimple, [](Args a, DType) { return -a[0]; }},
    {"Sign", 1, kSimple, [](Args a, DType) { return std::isnan(a[0]) ? a[0] : truth(a[0] > 0) - truth(a[0] < 0); }},
    {"Ceil", 1, kSimple, [](Args a, DType) { return std::ceil(a[0]); }},
    {"Floor", 1, kSimple, [](Args a, DType) { return std::floor(a[0]); }},
    {"Trunc", 1, kSimple, [](Args a, DType) { return std::trunc(a[0]); }},
    {"Round", 1, kSimple, [](Args a, DType) { return std::nearbyint(a[0]); }},
    {"Square", 1, kSimple, [](Args a, DType) { return a[0] * a[0]; }},

    {"Sqrt", 1, kCostly, [](Args a, DType) { return std::sqrt(a[0]); }},
    {"Rsqrt", 1, kCostly, [](Args a, DType) { return 1 / std::sqrt(a[0]); }},
    {"Reciprocal", 1, kCostly, [](Args a, DType) { return 1 / a[0]; }},
    {"Exp", 1, kCostly, [](Args a, DType) { return std::exp(a[0]); }},
    {"Log", 1, kCostly, [](Args a, DType) { return std::log(a[0]); }},
    {"Log2", 1, kCostly, [](Args a, DType) { return std::log2(a[0]); }},
    {"Log1p", 1, kCostly, [](Args a, DType) { return std::log1p(a[0]); }},
    {"Erf", 1, kCostly, [](Args a, DType) { return std::erf(a[0]); }},
    {"Sin", 1, kCostly, [](Args a, DType) { return std::sin(a[0]); }},
    {"Cos", 1, kCostly, [](Args a, DType) { return std::cos(a[0]); }},
    {"Tan", 1, kCostly, [](Args a, DType) { return std::tan(a[0]); }},
    {"Asin", 1, kCostly, [](Args a, DType) { return std::asin(a[0]); }},
    {"Acos", 1, kCostly, [](Args a, DType) { return std::acos(a[0]); }},
    {"Atan", 1, kCostly, [](Args a, DType) { return std::atan(a[0]); }},
    {"Sinh", 1, kCostly, [](Args a, DType) { return std::sinh(a[0]); }},
    {"Cosh", 1, kCostly, [](Args a, DType) { return std::cosh(a[0]); }},
    {"Tanh", 1, kCostly, [](Args a, DType) { return std::tanh(a[0]); }},
    {"Asinh", 1, kCostly, [](Args a, DType) { return std::asinh(a[0]); }},
    {"Acosh", 1, kCostly, [](Args a, DType) { return std::acosh(a[0]); }},
    {"Atanh", 1, kCostly, [](Args a, DType) { return std::atanh(a[0]); }},

    {"Relu", 1, kSimple, [](Args a, DType) { return maximum(a[0], 0); }},
    {"PRelu", 2, kSimple, leaky},
    {"LeakyRelu", 2, kSimple, leaky},
    {"ThresholdedRelu", 2, kSimple, [](Args a, DType) { return a[0] > a[1] ? a[0] : 0; }},
    {"HardSigmoid", 3, kSimple, [](Args a, DType) { return clip(a[1] * a[0] + a[2], 0, 1); }},
    {"HardSwish", 1, kSimple, [](Args a, DType) { return a[0] * clip(a[0] / 6 + 0.5, 0, 1); }},
    {"Shrink", 3, kSimple, [](Args a, DType) { return a[0] < -a[1]  ? a[0] + a[2]
                                                      : a[0] > a[1] ? a[0] - a[2]
                                                                    : 0; }},
    {"Sigmoid", 1, kCostly, [](Args a, DType) { return sigmoid(a[0]); }},
    {"Silu", 1, kCostly, [](Args a, DType) { return a[0] * sigmoid(a[0]); }},
    {"Swish", 2, kCostly, [](Args a, DType) { return a[0] * sigmoid(a[0] * a[1]); }},
    {"Gelu", 1, kCostly, [](Args a, DType) { return 0.5 * a[0] * std::erfc(-a[0] / std::numbers::sqrt2); }},
    {"GeluTanh", 1, kCostly, gelu_tanh},
    {"Mish", 1, kCostly, [](Args a, DType) { return a[0] * std::tanh(softplus(a[0])); }},
    {"Softplus", 1, kCostly, [](Args a, DType) { return softplus(a[0]); }},
    {"Softsign", 1, kCostly, [](Args a, DType) { return a[0] / (1 + std::abs(a[0])); }},
    {"Elu", 2, kCostly, [](Args a, DType) { return a[0] < 0 ? a[1] * std::expm1(a[0]) : a[0]; }},
    {"Celu", 2, kCostly, [](Args a, DType) { return a[0] < 0 ? a[1] * std::expm1(a[0] / a[1]) : a[0]; }},
    {"Selu", 3, kCostly, [](Args a, DType) { return a[2] * (a[0] < 0 ? a[1] * std::expm1(a[0]) : a[0]); }},

    {"Equal", 2, kSimple, [](Args a, DType) { return truth(a[0] == a[1]); }},
    {"Less", 2, kSimple, [](Args a, DType) { return truth(a[0] < a[1]); }},
    {"LessOrEqual", 2, kSimple, [](Args a, DType) { return truth(a[0] <= a[1]); }},
    {"Greater", 2, kSimple, [](Args a, DType) { return truth(a[0] > a[1]); }},
    {"GreaterOrEqual", 2, kSimple, [](Args a, DType) { return truth(a[0] >= a[1]); }},
    {"IsNaN", 1, kSimple, [](Args a, DType) { return truth(std::isnan(a[0])); }},
    {"IsInf", 3, kSimple, [](Args a, DType) { return truth(std::isinf(a[0]) && a[a[0] < 0 ? 1 : 2] != 0); }},
    {"Not", 1, kSimple, [](Args a, DType) { return truth(a[0] == 0); }},
    {"And", 2, kSimple, [](Args a, DType) { return truth(a[0] != 0 && a[1] != 0); }},
    {"Or", 2, kSimple, [](Args a, DType) { return truth(a[0] != 0 || a[1] != 0); }},
    {"Xor", 2, kSimple, [](Args a, DType) { return truth((a[0] != 0) != (a[1] != 0)); }},

    {"BitwiseNot", 1, kSimple, [](Args a, DType type) { return from_word(~word(a[0]), type); }},
    {"BitwiseAnd", 2, kSimple, [](Args a, DType type) { return from_word(word(a[0]) & word(a[1]), type); }},
    {"BitwiseOr", 2, kSimple, [](Args a, DType type) { return from_word(word(a[0]) | word(a[1]), type); }},
    {"BitwiseXor", 2, kSimple, [](Args a, DType type) { return from_word(word(a[0]) ^ word(a[1]), type); }},
    {"ShiftLeft", 2, kSimple, shift_left},
    {"ShiftRight", 2, kSimple, shift_right},
});

}  // namespace

const ScalarFunction* find_scalar_function(std::string_view name) {
  return find_by(kFunctions, name, &ScalarFunction::name);
}

}  // namespace hexfit
