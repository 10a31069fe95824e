// The NPU adds, multiplies and divides integers, and has the logic of booleans. The rest is written with those.
#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "ir/constants.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// The NPU computes integers in 32 bits.
constexpr double kLargestMask = 0x1p30;

Value integer_power(Editor& edit, Value x, std::uint64_t exponent) {
  if (exponent == 1) return x;
  const Value root = integer_power(edit, x, exponent / 2);
  const Value even = edit.binary("Mul", root, root);
  return exponent % 2 == 0 ? even : edit.binary("Mul", even, x);
}

/// With the sign of `x`.
Value truncated_remainder(Editor& edit, Value x, Value divisor) {
  return edit.binary("Sub", x, edit.binary("Mul", edit.binary("Div", x, divisor), divisor));
}

Value modulo(Editor& edit, Value x, double divisor) {
  const Value rest = truncated_remainder(edit, x, edit.scalar(divisor, x->type));
  return lowest(x->type) < 0 ? counted_from_start(edit, rest, divisor) : rest;
}

/// The low bits of a number in two's complement are its remainder by a power of two.
Value masked_bits(Editor& edit, Value x, std::int64_t mask) {
  if (mask < 0) return edit.binary("Sub", x, masked_bits(edit, x, ~mask));
  if (mask == 0) return edit.binary("Mul", x, 0.0);
  const int width = std::bit_width(static_cast<std::uint64_t>(mask));
  const Value low = modulo(edit, x, std::ldexp(1, width));
  const std::int64_t gaps = (std::int64_t{1} << width) - 1 - mask;
  return gaps == 0 ? low : edit.binary("Sub", low, masked_bits(edit, x, gaps));
}

Value bits_by_arithmetic(Editor& edit, Value value) {
  const Value x = value->input(value->input(0)->fixed ? 1 : 0);
  const std::optional<double> mask = uniform_value(other_operand(value, x));
  if (!mask || std::abs(*mask) >= std::min(kLargestMask, highest(x->type) / 2) || x->shape != value->shape)
    return nullptr;
  const Value common = masked_bits(edit, x, to_int64(*mask));
  if (value->is("BitwiseAnd")) return common;
  const Value either = edit.binary("Add", edit.binary("Sub", x, common), *mask);
  return value->is("BitwiseOr") ? either : edit.binary("Sub", either, common);
}

Value integer_arithmetic(Editor& edit, Value value) {
  const Value x = value->input(0);
  if (value->is("BitwiseAnd") || value->is("BitwiseOr") || value->is("BitwiseXor"))
    return bits_by_arithmetic(edit, value);
  if (value->is("Neg")) return edit.binary("Sub", edit.scalar(0, x->type), x);
  if (value->is("Relu")) return edit.binary("Max", x, 0.0);
  if (value->is("Sign")) return edit.binary("Min", lowest(x->type) < 0 ? edit.binary("Max", x, -1) : x, 1);
  if (value->is("BitwiseNot"))
    return edit.binary("Sub", edit.scalar(lowest(x->type) < 0 ? -1 : highest(x->type), x->type), x);
  if (value->is("Mod") && value->attributes().integer("fmod", 0) != 0)
    return truncated_remainder(edit, x, value->input(1));
  const std::optional<double> count =
      value->is("Pow") || value->is("BitShift") ? uniform_value(value->input(1)) : std::nullopt;
  if (!count || *count < 1 || *count != std::floor(*count) ||
      std::exp2(*count) > std::min(kLargestMask, highest(x->type)) || x->shape != value->shape)
    return nullptr;
  if (value->is("Pow")) return integer_power(edit, x, to_int64(*count));
  return edit.binary(value->attributes().text("direction") == "RIGHT" ? "Div" : "Mul", x, std::exp2(*count));
}

Value boolean_logic(Editor& edit, Value value) {
  if (value->is("Equal") && value->input(0)->type == DType::kBool)
    return edit.unary("Not", edit.binary("Xor", value->input(0), value->input(1)));
  if (!value->is("Where")) return nullptr;
  const Value chosen = edit.binary("And", value->input(0), value->input(1));
  return edit.binary("Or", chosen, edit.binary("And", edit.unary("Not", value->input(0)), value->input(2)));
}

/// A cast to a narrow integer and on to another type goes through int32, and wraps as the narrow type would.
Value cast_through_int32(Editor& edit, Value value) {
  const Value narrow = value->input(0);
  if (!narrow->is("Cast") || is_float(narrow->type) || narrow->type == DType::kBool || bits(narrow->type) > 16)
    return nullptr;
  const double least = lowest(narrow->type);
  const Value raised = edit.binary("Sub", edit.cast(narrow->input(0), DType::kInt32), least);
  return edit.cast(edit.binary("Add", modulo(edit, raised, highest(narrow->type) - least + 1), least), value->type);
}

/// The NPU lacks a few casts that it has in two steps.
Value cast_in_steps(Editor& edit, Value value) {
  const Value x = value->input(0);
  if (value->type == DType::kBool && is_float(x->type) && !x->rounding)
    return edit.unary("Not", edit.compare("Equal", x, edit.scalar(0, x->type)));
  const bool widens =
      value->type == DType::kInt64 && (x->type == DType::kFloat16 || (!is_float(x->type) && bits(x->type) <= 16));
  const bool narrows = x->type == DType::kFloat16 && (value->type == DType::kUInt8 || value->type == DType::kUInt32);
  return widens || narrows ? edit.cast(edit.cast(x, DType::kInt32), value->type) : nullptr;
}

Network spelled_integers(const Network& network, const Context& context) {
  const std::shared_ptr<const Rejections> rejected = context.forced ? nullptr : context.rejections(network);
  const auto is_rejected = [&](Value value) { return !rejected || rejected->nodes.contains(value->node); };
  return apply_rule(network, [&](Editor& edit, Value value) -> Value {
    if (value->fixed) return nullptr;
    if (value->is("Cast")) {
      const Value wider =
          is_rejected(value) || is_rejected(value->input(0)) ? cast_through_int32(edit, value) : nullptr;
      return wider == nullptr && is_rejected(value) ? cast_in_steps(edit, value) : wider;
    }
    if (!is_rejected(value) || is_float(value->type)) return nullptr;
    return value->type == DType::kBool ? boolean_logic(edit, value) : integer_arithmetic(edit, value);
  });
}

}  // namespace

Rewrite spell_integers() {
  return {.name = "spell-integers",
          .summary =
              "write powers, bit operations and narrow casts of integers as arithmetic, and compare booleans by logic",
          .exactness = Exactness::kExact,
          .choice = Choice::kRepair,
          .evidence = "The provider leaves these to the CPU.",
          .apply = spelled_integers};
}

}  // namespace hexfit::rewrite::restate
