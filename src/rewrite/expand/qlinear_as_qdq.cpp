// An operator on codes is its float twin between DequantizeLinear and QuantizeLinear, which the provider runs as one.
#include "base/ranges.h"
#include "rewrite/expand/expansion.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::write_out {
namespace {

constexpr int kOpsetWithScalesAlongAnAxis = 13;

/// One scale must be a scalar for the provider.
Value as_parameter(Editor& edit, Value x) { return x != nullptr && x->elements() == 1 ? edit.reshape(x, {}) : x; }

/// `zero` may be null. `axis` counts if there are several scales.
Value dequantized_codes(Editor& edit, Value codes, Value scale, Value zero, std::int64_t axis = -1) {
  const bool has_one_scale = scale->elements() == 1;
  if (zero == nullptr) zero = zeros(edit, scale->shape, codes->type);
  const Value real =
      edit.op("DequantizeLinear", {codes, as_parameter(edit, scale), as_parameter(edit, zero)}, codes->shape,
              has_one_scale ? NewAttributes{} : NewAttributes{{"axis", axis}}, scale->type);
  const std::optional<double> step = uniform_value(scale);
  const std::optional<double> origin = uniform_value(zero);
  if (real->fixed || !has_one_scale || !step || !origin) return real;
  return edit.rounded(real, std::make_shared<Rounding>(Rounding{*step, *origin, codes->type}));
}

/// The operand at `index`, whose scale and zero point follow it.
Value real_operand(Editor& edit, Value site, int index, std::int64_t axis = -1) {
  return dequantized_codes(edit, site->input(index), site->input(index + 1), site->input(index + 2), axis);
}

/// The operands of a product. An int32 bias counts in steps of the product of their scales.
std::vector<Value> real_factors(Editor& edit, Value site, std::int64_t weight_axis, int bias) {
  std::vector operands{real_operand(edit, site, 0, site->input(0)->rank() - 2),
                       real_operand(edit, site, 3, weight_axis)};
  if (site->input(bias) == nullptr) return operands;
  const Value scale = edit.binary("Mul", site->input(1), site->input(4));
  operands.push_back(dequantized_codes(edit, site->input(bias), scale, nullptr, site->input(bias)->rank() - 1));
  return operands;
}

Value real_pool(Editor& edit, Value site, bool global) {
  const int rank = site->rank();
  const Dims perm = flag(site, "channels_last") ? joined({0, rank - 1}, axis_range(1, rank - 1)) : axis_range(0, rank);
  const Value x = edit.transpose(real_operand(edit, site, 0), perm);
  const NewAttributes window =
      copied_attributes(site, {"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"});
  return edit.op(global ? "GlobalAveragePool" : "AveragePool", {x}, permuted(site->shape, perm), window);
}

/// Its attribute `opset` says whether the softmax covers one axis, or all from that axis on. Null for the latter,
/// unless it is the last.
Value real_softmax(Editor& edit, Value site) {
  const int axis = axis_of(site, -1);
  if (site->attributes().integer("opset", 13) < 13 && site->shape.stride(axis) > 1) return nullptr;
  return edit.unary("Softmax", real_operand(edit, site, 0), {{"axis", std::int64_t{axis}}});
}

Value real_concat(Editor& edit, Value site) {
  std::vector<Value> parts;
  for (int i = 2; site->input(i) != nullptr; i += 3) parts.push_back(real_operand(edit, site, i));
  return edit.op("Concat", parts, site->shape, copied_attributes(site, {"axis"}));
}

/// The real result, and the operand that holds its scale. Null for any other operator.
std::pair<Value, int> real_result(Editor& edit, Value site) {
  const std::string_view type = microsoft_type(site);
  const auto twin = [&](std::string_view name, const std::vector<Value>& operands, const NewAttributes& given = {}) {
    return edit.op(name, operands, site->shape, given, operands.back()->type);
  };
  const std::string_view plain = type.starts_with("QLinear") ? type.substr(std::string_view("QLinear").size()) : "";
  if (plain == "Add" || plain == "Mul")
    return {twin(plain, {real_operand(edit, site, 0), real_operand(edit, site, 3)}), 6};
  if (plain == "Sigmoid" || plain == "LeakyRelu")
    return {twin(plain, {real_operand(edit, site, 0)}, copied_attributes(site, {"alpha"})), 3};
  if (plain == "Softmax") return {real_softmax(edit, site), 3};
  if (plain == "AveragePool" || plain == "GlobalAveragePool") return {real_pool(edit, site, plain != "AveragePool"), 3};
  if (plain == "Concat") return {real_concat(edit, site), 0};
  if (plain == "Where")
    return {twin(plain, {site->input(0), real_operand(edit, site, 1), real_operand(edit, site, 4)}), 7};
  if (type == "QGemm") {
    NewAttributes given = copied_attributes(site, {"alpha", "transA", "transB"});
    given.emplace_back("beta", static_cast<float>(site->attributes().real("alpha", 1)));
    return {twin("Gemm", real_factors(edit, site, flag(site, "transB") ? 0 : 1, 6), given), 7};
  }
  if (site->is("QLinearMatMul")) return {twin("MatMul", real_factors(edit, site, site->input(3)->rank() - 1, 8)), 6};
  if (!site->is("QLinearConv")) return {};
  return {twin("Conv", real_factors(edit, site, 0, 8),
               copied_attributes(site, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"})),
          6};
}

std::vector<Value> as_qdq(Editor& edit, Value site) {
  const std::string_view type = microsoft_type(site).empty() ? type_of(site) : microsoft_type(site);
  if (site->node->opaque || (!type.starts_with("QLinear") && type != "QGemm") ||
      !edit.require_opset(kOpsetWithScalesAlongAnAxis))
    return {};
  const auto [real, first] = real_result(edit, site);
  if (real == nullptr || site->input(first) == nullptr) return {real};
  const Value scale = as_parameter(edit, site->input(first));
  const Value given = site->input(first + 1);
  const Value zero = given != nullptr ? as_parameter(edit, given) : edit.scalar(0, site->type);
  const auto quantized = [&](Value x) { return edit.op("QuantizeLinear", {x, scale, zero}, x->shape, {}, site->type); };
  if (!flag(site, "channels_last")) return {quantized(real)};
  const Dims perm = joined(joined({0}, axis_range(2, site->rank())), {1});
  return {quantized(edit.move("Transpose", dequantized_codes(edit, quantized(real), scale, zero), site->shape,
                              {{"perm", to_ints(perm)}}))};
}

}  // namespace

Rewrite qlinear_as_qdq() {
  return {.name = "qlinear-as-qdq",
          .summary = "write an operator on quantised codes between DequantizeLinear and QuantizeLinear",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves QLinearAdd, QLinearMul and their like to the CPU.",
          .apply = one_expansion<as_qdq>};
}

}  // namespace hexfit::rewrite::write_out
