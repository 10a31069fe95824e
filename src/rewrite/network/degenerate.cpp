#include "rewrite/network/degenerate.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/ranges.h"
#include "rewrite/network/operand_types.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

/// The product of two numbers below this is still a float32.
constexpr double kLargest = 1e18;

/// Masks and open limits are huge on purpose, and these only pass them on or compare with them.
constexpr auto kTakeAnyNumber = std::to_array<std::string_view>(
    {"Cast",   "CastLike", "Clip",           "Concat", "ConstantOfShape", "Equal", "Expand",
     "Gather", "Greater",  "GreaterOrEqual", "Less",   "LessOrEqual",     "Max",   "Min",
     "Pad",    "Reshape",  "ScatterND",      "Slice",  "Trilu",           "Where"});
/// These may apply a mask, which is negative.
constexpr auto kTakeMasks = std::to_array<std::string_view>(
    {"Add", "Attention", "Mul", "com.microsoft.Attention", "com.microsoft.MultiHeadAttention"});

bool has_extreme_numbers(const Node& node) {
  const std::string& type = node.op->type;
  const bool takes_any = contains(kTakeAnyNumber, type);
  const bool takes_masks = contains(kTakeMasks, type);
  const bool divides = type == "Div" || type == "Mod" || type == "QuantizeLinear";
  const auto is_extreme = [&](double value) {
    return std::isnan(value) || (!takes_any && (value >= kLargest || (!takes_masks && value <= -kLargest)));
  };
  const auto is_tiny = [](double value) { return std::abs(value) < 1 / kLargest; };
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value operand = node.inputs[i];
    const std::shared_ptr<const Patch> known =
        operand != nullptr && is_float(operand->type) ? known_values(operand) : nullptr;
    if (!known) continue;
    if (std::ranges::any_of(known->values, is_extreme) ||
        (divides && i == 1 && std::ranges::any_of(known->values, is_tiny)))
      return true;
  }
  for (const Attributes::Entry& entry : node.op->attributes.entries()) {
    const auto* reals = std::get_if<Attributes::Reals>(&entry.second);
    if (reals == nullptr) continue;
    const auto vanishes = [&](double one) {
      return entry.first != "epsilon" && is_tiny(one) && (one != 0 || type == "Celu");
    };
    if (std::ranges::any_of(*reals, is_extreme) || std::ranges::any_of(*reals, vanishes)) return true;
  }
  return false;
}

/// The runtime's own operators have no schema here, so this lists those of their operands that hold real numbers.
bool has_unlike_operands(const Node& node) {
  struct Reals {
    std::string_view type;
    std::string_view operands;  ///< A digit for each.
  };
  constexpr auto kReals = std::to_array<Reals>({{"Attention", "01245"},
                                                {"RotaryEmbedding", "012"},
                                                {"com.microsoft.Attention", "01245"},
                                                {"com.microsoft.BiasGelu", "01"},
                                                {"com.microsoft.FastGelu", "01"},
                                                {"com.microsoft.FusedConv", "0123"},
                                                {"com.microsoft.FusedGemm", "012"},
                                                {"com.microsoft.FusedMatMul", "01"},
                                                {"com.microsoft.Gelu", "0"},
                                                {"com.microsoft.GroupQueryAttention", "0123478"},
                                                {"com.microsoft.MatMulNBits", "025"},
                                                {"com.microsoft.MultiHeadAttention", "0123567"},
                                                {"com.microsoft.QuickGelu", "0"},
                                                {"com.microsoft.RotaryEmbedding", "023"},
                                                {"com.microsoft.SkipLayerNormalization", "01234"},
                                                {"com.microsoft.SkipSimplifiedLayerNormalization", "0123"}});
  const Reals* row = find_by(kReals, node.op->type, &Reals::type);
  if (row == nullptr || node.inputs.empty() || node.inputs[0] == nullptr) return false;
  constexpr std::array kOthers{DType::kBool, DType::kUInt8, DType::kInt32, DType::kInt64};  // Masks, codes and lengths.
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) continue;
    const DType type = node.inputs[i]->type;
    const bool is_real = contains(row->operands, static_cast<char>('0' + i));
    const bool is_usual =
        is_real ? is_float(type) && type == node.inputs[0]->type
                : contains(kOthers, type) || (is_float(type) && !node.op->type.ends_with("QueryAttention"));
    if (!is_usual) return true;
  }
  return false;
}

}  // namespace

bool is_degenerate(const Node& node, bool fixed) {
  const bool numbers_count = !fixed || node.op->type == "DequantizeLinear";
  return lacks_its_floats(node) || (numbers_count && has_extreme_numbers(node)) || has_unlike_operands(node);
}

}  // namespace hexfit::rewrite
