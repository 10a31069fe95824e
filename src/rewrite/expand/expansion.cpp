#include "rewrite/expand/expansion.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"

namespace hexfit::rewrite::write_out {
namespace {

struct Activation {
  std::string_view name;
  int parameters = 0;
  std::array<double, 2> defaults{1, 0};
};

const Activation* activation_named(std::string_view name) {
  static constexpr auto kActivations = std::to_array<Activation>({{"Relu"},
                                                                  {"Tanh"},
                                                                  {"Sigmoid"},
                                                                  {"Softsign"},
                                                                  {"Softplus"},
                                                                  {"LeakyRelu", 1, {0.01}},
                                                                  {"ThresholdedRelu", 1},
                                                                  {"Elu", 1},
                                                                  {"HardSigmoid", 2, {0.2, 0.5}},
                                                                  {"Affine", 2},
                                                                  {"ScaledTanh", 2, {1, 1}},
                                                                  {"Clip", 2}});
  const auto* found =
      std::ranges::find(kActivations, lower_case(name), [](const Activation& one) { return lower_case(one.name); });
  return found == kActivations.end() ? nullptr : found;
}

}  // namespace

Network apply_expansion(const Network& network, const Context& context, Expansion expansion) {
  constexpr int kOldestOpset = 9;  // It brought Where, and comparisons of integers.
  if (network.opset < kOldestOpset) return network;
  const Node* expanded = nullptr;
  std::vector<Value> results;
  const auto rule = [&](Editor& edit, Value value) -> Value {
    const Node& node = *value->node;
    if (value->fixed) return nullptr;  // ONNX Runtime works it out when it loads the model.
    if (expanded != &node) {
      expanded = &node;
      const bool is_sized =
          std::ranges::all_of(node.inputs, [](Value input) { return input == nullptr || input->sized; }) &&
          std::ranges::all_of(node.outputs, [](const Tensor& output) {
            return (output.readers.empty() && !output.is_output) || (output.sized && output.elements() > 0);
          });
      edit.stop_rounding();
      results =
          is_sized && !node.inputs.empty() && node.inputs[0] != nullptr ? expansion(edit, value) : std::vector<Value>{};
    }
    const std::ptrdiff_t index = value - node.outputs.data();
    const Value result = index < std::ssize(results) ? results[index] : nullptr;
    // A later result may be a step towards the first, which must not read it rounded.
    return result != nullptr && index > 0 && value->rounding && result->node->outputs.size() == 1
               ? edit.unary(kRequantize, result)
               : result;
  };
  return apply_repair(network, context, rule, Reach::kOpaqueNodesToo);
}

std::string_view microsoft_type(Value value) {
  constexpr std::string_view kDomain = "com.microsoft.";
  const std::string_view type = type_of(value);
  return type.starts_with(kDomain) ? type.substr(kDomain.size()) : std::string_view();
}

bool is_read(Value site, int result) {
  const std::vector<Tensor>& outputs = site->node->outputs;
  return result < std::ssize(outputs) && (outputs[result].is_output || !outputs[result].readers.empty());
}

Value count_up(Editor& edit, const Dims& shape, DType type) {
  std::vector<double> values(shape.product());
  std::iota(values.begin(), values.end(), 0.0);
  return edit.constant(shape, type, std::move(values));
}

Value zeros(Editor& edit, const Dims& shape, DType type) {
  return edit.constant(shape, type, std::vector<double>(shape.product()));
}

Value plus(Editor& edit, Value a, Value b) { return a == nullptr ? b : b == nullptr ? a : edit.binary("Add", a, b); }

Value scaled(Editor& edit, Value x, double factor) { return factor == 1 ? x : edit.binary("Mul", x, factor); }

Value shifted(Editor& edit, Value x, double amount) { return amount == 0 ? x : edit.binary("Add", x, amount); }

Value clipped(Editor& edit, Value x, double low, double high) {
  constexpr int kOpsetWithBoundsAsOperands = 11;
  if (edit.network().opset < kOpsetWithBoundsAsOperands)
    return edit.unary("Clip", x, {{"min", static_cast<float>(low)}, {"max", static_cast<float>(high)}});
  return edit.op("Clip", {x, edit.scalar(low, x->type), edit.scalar(high, x->type)}, x->shape);
}

Value part_of(Editor& edit, Value x, int axis, std::int64_t index, std::int64_t count) {
  const std::int64_t length = x->shape[axis] / count;
  return edit.slice(x, axis, index * length, (index + 1) * length);
}

Value activated(Editor& edit, Value x, std::string_view name, const std::vector<double>& parameters) {
  const Activation* found = activation_named(name);
  if (found == nullptr) return nullptr;
  const double alpha = parameters.empty() ? found->defaults[0] : parameters[0];
  const double beta = parameters.size() < 2 ? found->defaults[1] : parameters[1];
  if (found->name == "Softsign") return edit.binary("Div", x, shifted(edit, edit.unary("Abs", x), 1));
  if (found->name == "Affine") return shifted(edit, scaled(edit, x, alpha), beta);
  if (found->name == "ScaledTanh") return scaled(edit, edit.unary("Tanh", scaled(edit, x, beta)), alpha);
  if (found->name == "Clip") return clipped(edit, x, alpha, beta);
  if (found->name == "ThresholdedRelu")
    return edit.where(edit.compare("Greater", x, edit.scalar(alpha, x->type)), x, edit.scalar(0, x->type));
  NewAttributes attributes{{"alpha", static_cast<float>(alpha)}, {"beta", static_cast<float>(beta)}};
  attributes.resize(found->parameters);
  return edit.unary(found->name, x, attributes);
}

std::vector<double> default_parameters(std::string_view activation) {
  const Activation* found = activation_named(activation);
  if (found == nullptr) return {};
  return {found->defaults.begin(), found->defaults.begin() + found->parameters};
}

NewAttributes copied_attributes(Value value, std::initializer_list<std::string_view> names) {
  NewAttributes copies;
  for (const auto& [name, given] : value->attributes().entries()) {
    if (std::ranges::find(names, name) == names.end()) continue;
    const bool is_list = name == "kernel_shape" || name == "strides" || name == "pads" || name == "dilations";
    if (const auto* text = std::get_if<std::string>(&given)) {
      copies.emplace_back(name, *text);
    } else if (std::holds_alternative<Attributes::Reals>(given)) {
      copies.emplace_back(name, static_cast<float>(value->attributes().real(name, 0)));
    } else if (is_list) {
      copies.emplace_back(name, value->attributes().ints(name));
    } else {
      copies.emplace_back(name, value->attributes().integer(name, 0));
    }
  }
  return copies;
}

}  // namespace hexfit::rewrite::write_out
