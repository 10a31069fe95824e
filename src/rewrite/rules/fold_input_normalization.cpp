// (image - mean) / deviation goes into the first convolution. With three channels it would leave most lanes of the
// vector unit idle. A convolution that pads must pad the centred image, so there the subtraction stays.
#include <cmath>

#include "base/ranges.h"
#include "rewrite/match/layers.h"
#include "rewrite/match/ties.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// (image + offset) x scale, for each channel.
struct Normalization {
  Value image = nullptr;
  std::vector<double> offset;
  std::vector<double> scale;
  int steps = 0;
};

/// The values of a weight that varies along no other axis of `value` than its channels.
std::optional<std::vector<double>> per_channel(Value weight, Value value, int axis) {
  const std::shared_ptr<const Patch> known = known_values(weight);
  if (!known || weight->rank() > value->rank() ||
      padded_to_rank(weight->shape, value->rank())[axis] != weight->elements())
    return std::nullopt;
  return weight->elements() == 1 ? std::vector(value->shape[axis], known->values[0]) : known->values;
}

/// `axis` holds the channels. The image comes back in the layout of `value`.
std::optional<Normalization> normalization_of(Editor& edit, Value value, int axis) {
  const auto channels = static_cast<std::size_t>(value->shape[axis]);
  if (input_behind(value) != nullptr)
    return Normalization{value, std::vector(channels, 0.0), std::vector(channels, 1.0)};
  if (value->is("Transpose")) {
    std::optional<Normalization> inner =
        normalization_of(edit, value->input(0), static_cast<int>(perm_of(value)[axis]));
    if (inner) inner->image = edit.like(value, {inner->image}, value->shape);
    return inner;
  }
  const bool commutes = value->is("Mul") || value->is("Add");
  if ((!commutes && !value->is("Div") && !value->is("Sub"))) return std::nullopt;
  const Value operand = value->input(commutes && value->input(0)->fixed ? 1 : 0);
  const std::optional<std::vector<double>> numbers = per_channel(other_operand(value, operand), value, axis);
  std::optional<Normalization> result =
      numbers && !operand->rounding && operand->shape == value->shape && value->read_once()
          ? normalization_of(edit, operand, axis)
          : std::nullopt;
  for (std::size_t c = 0; result && c < channels; ++c) {
    const double number = (*numbers)[c];
    if (value->is("Add") || value->is("Sub"))
      result->offset[c] += (value->is("Add") ? number : -number) / result->scale[c];
    if (value->is("Mul") || value->is("Div")) result->scale[c] *= value->is("Mul") ? number : 1 / number;
    if (!std::isnormal(result->scale[c]) || !std::isfinite(result->offset[c])) return std::nullopt;
  }
  if (result) ++result->steps;
  return result;
}

Value with_normalization_folded(Editor& edit, Value conv) {
  const auto is_float_weight = [](Value value) {
    return value == nullptr || (value->fixed && !value->is("DequantizeLinear"));
  };
  if (!conv->is("Conv") || conv->attributes().integer("group", 1) != 1 || !is_float_weight(conv->input(1)) ||
      !is_float_weight(conv->input(2)))
    return nullptr;
  const std::optional<Normalization> norm = normalization_of(edit, conv->input(0), 1);
  if (!norm || conv->input(0)->rounding) return nullptr;
  const auto is_zero = [](auto number) { return number == 0; };
  const bool centres = !std::ranges::all_of(norm->offset, is_zero);
  const bool pads = !std::ranges::all_of(conv->attributes().ints("pads"), is_zero) ||
                    conv->attributes().text("auto_pad").starts_with("SAME");
  if (norm->steps <= (centres && pads ? 1 : 0)) return nullptr;
  const Dims channels = joined({1, std::ssize(norm->scale)}, Dims::filled(conv->rank() - 2, 1));
  const Value offset = edit.constant(channels, conv->type, norm->offset);
  const Value weight = edit.binary("Mul", conv->input(1), edit.constant(channels, conv->type, norm->scale));
  std::vector<Value> operands = conv->node->inputs;
  operands[0] =
      centres && pads
          ? edit.rounded(edit.binary("Sub", norm->image,
                                     edit.constant(channels, conv->type, mapped(norm->offset, std::negate()))),
                         nullptr)
          : norm->image;
  operands[1] = weight;
  if (centres && !pads) {
    const NewAttributes sum{{"axes", to_ints(axis_range(1, conv->rank()))}, {"keepdims", std::int64_t{0}}};
    const Value shift = edit.op("ReduceSum", {edit.binary("Mul", weight, offset)}, {conv->shape[1]}, sum);
    operands.resize(3);
    operands[2] = operands[2] != nullptr ? edit.binary("Add", operands[2], shift) : shift;
  }
  return edit.like(conv, operands, conv->shape);
}

/// Where the weights cannot take it, as in a quantised model, a division is at least made a product.
Value without_division(Editor& edit, Value value) {
  if (!value->is("Div") || value->rank() != 4 || !is_float(value->type) || !normalization_of(edit, value, 1))
    return nullptr;
  const Value divisor = value->input(1);
  return edit.binary("Mul", value->input(0),
                     edit.constant(divisor->shape, value->type,
                                   mapped(known_values(divisor)->values, [](double one) { return 1 / one; })));
}

}  // namespace

Rewrite fold_input_normalization() {
  return {.name = "fold-input-normalization",
          .summary = "fold the image's mean and deviation into the first convolution",
          .choice = Choice::kUnlessSlower,
          .evidence = "MobileNetV2 at 16 bits: 0.50 to 0.46 ms; about 1% in float.",
          .apply = [](const Network& network, const Context&) {
            return apply_rule(apply_rule(network, with_normalization_folded), without_division);
          }};
}

}  // namespace hexfit::rewrite
