// Weights in blocks, or of 16 bits, need 16-bit activations. As 65535 = 255 x 257, a step that is 257 times finer
// covers the same range, holds each 8-bit value, and has a boundary wherever the 8-bit grid does. So nothing is rounded
// differently:
//
//     8 bits -> 16 bits -> product -> 16 bits -> 8 bits
#include <algorithm>
#include <cmath>

#include "rewrite/expand/expansion.h"
#include "rewrite/expand/packed_weights.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::write_out {
namespace {

constexpr double kFiner = 257;
constexpr int kOpsetWithWideCodes = 21;

RoundingPtr widened(const RoundingPtr& rounding, const std::string& domain) {
  if (bits(rounding->codes) > 8) return rounding;
  return std::make_shared<Rounding>(
      Rounding{rounding->scale / kFiner, (rounding->zero - lowest(rounding->codes)) * kFiner, DType::kUInt16, domain});
}

bool needs_wide_activations(Value value) {
  if (is_packed_product(value)) return true;
  if (!value->is("Conv") && !value->is("ConvTranspose") && !value->is("MatMul") && !value->is("Gemm")) return false;
  const Value weight = value->input(1);
  if (!weight->fixed || !weight->is("DequantizeLinear") || !value->input(0)->rounding) return false;
  const DType codes = weight->input(0)->type;
  const bool mixes_signs = codes == DType::kUInt8 && value->input(0)->rounding->codes == DType::kInt8;
  return bits(codes) == 16 || mixes_signs || weight->attributes().integer("block_size", 0) > 0;
}

/// A bias counts in steps of the product of the operands' scales. Null if it would no longer fit.
Value in_finer_steps(Editor& edit, Value bias) {
  const std::shared_ptr<const Patch> codes = known_values(bias->input(0));
  const auto overflows = [](double code) { return std::abs(code) * kFiner > highest(DType::kInt32); };
  if (codes && std::ranges::any_of(codes->values, overflows)) return nullptr;
  std::vector<Value> operands = bias->node->inputs;
  operands[0] = scaled(edit, operands[0], kFiner);
  operands[1] = edit.binary("Div", operands[1], kFiner);
  return edit.like(bias, operands, bias->shape);
}

Value on_wide_activations(Editor& edit, Value value) {
  if (!needs_wide_activations(value) || !value->rounding) return nullptr;
  std::vector<Value> operands = value->node->inputs;
  const RoundingPtr given = operands[0]->rounding;
  if (!given || (bits(given->codes) > 8 && bits(value->rounding->codes) > 8)) return nullptr;
  const std::string domain =
      edit.network().opset < kOpsetWithWideCodes && edit.network().source->file->opsets.contains("com.microsoft")
          ? "com.microsoft"
          : "";
  if (domain.empty() && !edit.require_opset(kOpsetWithWideCodes)) return nullptr;
  const Value bias = is_packed_product(value) ? nullptr : value->input(2);
  if (bias != nullptr && bits(given->codes) <= 8 && bias->is("DequantizeLinear") &&
      bias->input(0)->type == DType::kInt32) {
    operands[2] = in_finer_steps(edit, bias);
    if (operands[2] == nullptr) return nullptr;
  }
  operands[0] = edit.rounded(operands[0], widened(given, domain));
  const Value wide = edit.like(value, operands, value->shape, widened(value->rounding, domain));
  return bits(value->rounding->codes) > 8 ? wide : edit.unary(kRequantize, wide);
}

}  // namespace

Rewrite widen_activations() {
  return {.name = "widen-activations",
          .summary = "restate the 8-bit activations around a product in 16 bits, with the same values",
          .choice = Choice::kRepair,
          .evidence = "The NPU takes weights in blocks, or of 16 bits, only with 16-bit activations.",
          .apply = one_repair<on_wide_activations>};
}

}  // namespace hexfit::rewrite::write_out
