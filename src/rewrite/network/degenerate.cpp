#include "rewrite/network/degenerate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/ranges.h"
#include "rewrite/network/operand_types.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

/// The product of two numbers below this is still a float32.
constexpr double kLargest = 1e18;

/// Masks and open limits are huge on purpose, and these only pass them on or compare with them.
constexpr auto kTakeAnyNumber = std::to_array<std::string_view>(
    {"Cast", "CastLike", "Clip", "Concat", "ConstantOfShape", "Equal", "Expand", "Gather", "Greater", "GreaterOrEqual",
     "Less", "LessOrEqual", "Max", "Min", "Pad", "Reshape", "ScatterND", "Slice", "Where"});

std::shared_ptr<const Patch> known_floats(Value operand) {
  return operand != nullptr && is_float(operand->type) ? known_values(operand) : nullptr;
}

/// A mask is negative. Flags are multiplied by one finite number.
bool may_be_mask(const Node& node, std::size_t operand, double value) {
  const std::string& type = node.op->type;
  if (value > 0) return false;
  if (type == "com.microsoft.Attention" || type == "com.microsoft.MultiHeadAttention") return operand == 5;
  if (type == "Mul") return std::isfinite(value) && node.inputs[operand]->elements() == 1;
  return type == "Add" || (type == "Attention" && operand == 3);
}

/// Whether it computes with a constant of at least this size that is no mask.
bool has_operand_past(const Node& node, double size) {
  if (contains(kTakeAnyNumber, node.op->type)) return false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const std::shared_ptr<const Patch> known = known_floats(node.inputs[i]);
    const auto is_past = [&](double value) { return std::abs(value) >= size && !may_be_mask(node, i, value); };
    if (known && std::ranges::any_of(known->values, is_past)) return true;
  }
  return false;
}

bool has_extreme_numbers(const Node& node) {
  const std::string& type = node.op->type;
  const bool takes_any = contains(kTakeAnyNumber, type);
  const bool divides = type == "Div" || type == "Mod" || type == "QuantizeLinear";
  const auto is_extreme = [&](double value, bool masks) {
    return !takes_any && (value >= kLargest || (!masks && value <= -kLargest));
  };
  const auto is_tiny = [](double value) { return std::abs(value) < 1 / kLargest; };
  const std::shared_ptr<const Patch> divisor =
      divides && node.inputs.size() > 1 ? known_floats(node.inputs[1]) : nullptr;
  if (has_operand_past(node, kLargest) || (divisor && std::ranges::any_of(divisor->values, is_tiny))) return true;
  for (const Attributes::Entry& entry : node.op->attributes.entries()) {
    const auto* reals = std::get_if<Attributes::Reals>(&entry.second);
    if (reals == nullptr) continue;
    const auto is_void = [&](double one) {
      return std::isnan(one) || (entry.first != "epsilon" && is_tiny(one) && (one != 0 || type == "Celu"));
    };
    if (std::ranges::any_of(*reals, [&](double one) { return is_extreme(one, entry.first == "mask_filter_value"); }) ||
        std::ranges::any_of(*reals, is_void))
      return true;
  }
  return false;
}

/// Rules multiply extents, and the product of two below this fits.
bool has_endless_axis(Value operand) {
  constexpr std::int64_t kLongest = std::int64_t{1} << 31;
  return operand != nullptr &&
         std::ranges::any_of(operand->shape, [](std::int64_t extent) { return extent > kLongest; });
}

/// Rules compute with indices and counts in 32 bits, as the NPU does.
bool has_wide_integers(const Node& node) {
  const auto is_wide = [](double value) { return std::abs(value) > std::numeric_limits<std::int32_t>::max(); };
  return !contains(kTakeAnyNumber, node.op->type) && std::ranges::any_of(node.inputs, [&](Value operand) {
    const std::shared_ptr<const Patch> known =
        operand != nullptr && operand->type == DType::kInt64 ? known_values(operand) : nullptr;
    return known && std::ranges::any_of(known->values, is_wide);
  });
}

/// Only Pad may crop.
bool has_negative_padding(const Node& node) {
  const Attributes::Entry* entry = find_by(node.op->attributes.entries(), "pads", &Attributes::Entry::first);
  const auto* pads =
      entry != nullptr && node.op->type != "Pad" ? std::get_if<Attributes::Ints>(&entry->second) : nullptr;
  return pads != nullptr && std::ranges::any_of(*pads, [](std::int64_t pad) { return pad < 0; });
}

/// The indices of a pool over another shape point into other planes, or past the end.
bool unpools_another_shape(const Node& node) {
  if (node.op->type != "MaxUnpool" || node.inputs.size() < 2 || node.inputs[1] == nullptr || node.outputs.empty())
    return false;
  const Value places = node.inputs[1];
  return places->is("MaxPool") && places->input(0)->shape != node.outputs[0].shape;
}

/// The rules take a Gemm's operands for matrices. Old exporters leave it to flatten them, and opset 29 has batches.
bool is_gemm_above_rank_2(const Node& node) {
  return node.op->type.ends_with("Gemm") &&
         std::ranges::any_of(node.inputs, [](Value operand) { return operand != nullptr && operand->rank() > 2; });
}

/// The schemas let values and caches have a type of their own, but attention is spelled out in one.
bool mixes_types_in_attention(const Node& node) {
  if (!node.op->type.ends_with("Attention") || node.inputs.empty() || node.inputs[0] == nullptr) return false;
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    const Value operand = node.inputs[i];
    const bool is_cache = node.op->type.ends_with("GroupQueryAttention") && (i == 3 || i == 4);
    if (operand != nullptr && (is_cache || is_float(operand->type)) && operand->type != node.inputs[0]->type)
      return true;
  }
  return false;
}

/// Work on weights alone is folded, and masks are made that way. But quantised weights are written out.
bool numbers_count(const Node& node, bool fixed) {
  return !fixed || node.op->type == "DequantizeLinear" || !node.op->origin->domain.empty();
}

/// Whether packed codes times their scales may pass the end of the scales' type.
bool has_overflowing_scales(const Node& node) {
  const bool is_packed = node.op->type.ends_with("MatMulNBits") || node.op->type.ends_with("GatherBlockQuantized");
  const Value scales = is_packed && node.inputs.size() > 2 ? node.inputs[2] : nullptr;
  const std::shared_ptr<const Patch> known = known_floats(scales);
  const double codes = std::exp2(static_cast<double>(node.op->attributes.integer("bits", 4)));
  return known &&
         std::ranges::any_of(known->values, [&](double one) { return std::abs(one) * codes > highest(scales->type); });
}

bool quantizes_without_scale(const Node& node) {
  const std::shared_ptr<const Patch> scales =
      node.op->type == "QuantizeLinear" && node.inputs.size() > 1 ? known_floats(node.inputs[1]) : nullptr;
  return scales && !std::ranges::all_of(scales->values, [](double scale) { return is_scale(std::abs(scale)); });
}

}  // namespace

bool is_scale(double value) { return value >= 1 / kLargest && std::isfinite(value); }

bool has_undefined_results(const Node& node, bool fixed) {
  const auto is_undefined = [](Value operand) {
    if (operand == nullptr) return false;
    const std::shared_ptr<const Patch> known = known_floats(operand);
    return operand->node->undefined ||
           (known && std::ranges::any_of(known->values, [](double value) { return std::isnan(value); }));
  };
  return std::ranges::any_of(node.inputs, is_undefined) || has_overflowing_scales(node) ||
         (numbers_count(node, fixed) && has_operand_past(node, HUGE_VAL)) || quantizes_without_scale(node);
}

bool is_degenerate(const Node& node, int opset, bool fixed) {
  return is_ill_typed(node, opset) ||
         (numbers_count(node, fixed) && (has_extreme_numbers(node) || has_wide_integers(node))) ||
         has_negative_padding(node) || mixes_types_in_attention(node) || is_gemm_above_rank_2(node) ||
         unpools_another_shape(node) || std::ranges::any_of(node.inputs, has_endless_axis) ||
         std::ranges::any_of(node.outputs, [](const Tensor& result) { return has_endless_axis(&result); });
}

}  // namespace hexfit::rewrite
