// Operators that work element by element. Each node becomes one elementwise tensor.
#include <array>
#include <limits>

#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

struct Parameter {
  std::string_view name;
  double otherwise = 0;
};

/// A scalar function of the operator's name, whose further arguments are attributes.
struct Activation {
  std::string_view name;
  std::array<Parameter, 2> parameters{};
};

constexpr std::array<Activation, 8> kActivations{{
    {"LeakyRelu", {{{"alpha", 0.01F}}}},
    {"Elu", {{{"alpha", 1}}}},
    {"Celu", {{{"alpha", 1}}}},
    {"ThresholdedRelu", {{{"alpha", 1}}}},
    {"Swish", {{{"alpha", 1}}}},
    {"Selu", {{{"alpha", 1.67326319217681884765625}, {"gamma", 1.05070102214813232421875}}}},
    {"HardSigmoid", {{{"alpha", 0.2F}, {"beta", 0.5}}}},
    {"Shrink", {{{"lambd", 0.5}, {"bias", 0}}}},
}};

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Before opset 7 the second operand may be placed at `axis`, where later it is aligned at the end.
TensorId second_operand(NodeContext& node) {
  if (node.opset() >= 7 || !node.has("axis") || node.rank(0) == 0) return node.input(1);
  const int trailing = node.rank(0) - checked_axis(node.integer("axis"), node.rank(0)) - node.rank(1);
  return node.builder().reshape(node.input(1), joined(node.shape(1), Dims::filled(trailing, 1)));
}

void binary(NodeContext& node, std::string_view function, std::optional<DType> type = std::nullopt) {
  node.set_output(0, node.builder().call(function, {node.input(0), second_operand(node)}, type));
}

void variadic(NodeContext& node, std::string_view function, bool averages) {
  constexpr int kMostOperands = 8;  // Those of one task must all be in VTCM.
  const DType type = node.type(0);
  TensorId result = node.input(0);
  for (int next = 1; next < node.input_count();) {
    Program program;
    std::vector<TensorId> operands{result};
    int total = program.input(0);
    for (; next < node.input_count() && operands.size() < kMostOperands; ++next) {
      total = program.call(function, {total, program.input(static_cast<int>(operands.size()))}, type);
      operands.push_back(node.input(next));
    }
    if (averages && next == node.input_count()) program.call("Div", {total, program.constant(next)}, type);
    result = node.builder().elementwise(program, operands);
  }
  node.set_output(0, result);
}

void clip(NodeContext& node) {
  Builder& b = node.builder();
  const auto limit = [&](int index, std::string_view attribute, double otherwise) {
    return node.has_input(index) ? node.input(index) : b.scalar(node.real(attribute, otherwise), DType::kFloat32);
  };
  node.set_output(0, b.call("Clip", {node.input(0), limit(1, "min", -kInfinity), limit(2, "max", kInfinity)}));
}

/// A cast to float8e8m0 may round up or down instead of to the nearest.
TensorId to_power_of_two(NodeContext& node) {
  const std::string mode = node.choice("round_mode", {"up", "down", "nearest"});
  if (mode == "nearest") return node.input(0);
  Program p;
  const int exponent = p.call(mode == "up" ? "Ceil" : "Floor", {p.call("Log2", {p.input(0)})});
  p.call("Pow", {p.constant(2), exponent});
  return node.builder().elementwise(p, {node.input(0)}, DType::kFloat32);
}

void cast(NodeContext& node, DType type) {
  Builder& b = node.builder();
  const bool saturates = node.integer("saturate", 1) != 0 && is_float(type) && bits(type) <= 8;
  node.ignore({"round_mode"});  // For all types but one.
  const TensorId x = type == DType::kFloat8E8M0 ? to_power_of_two(node) : node.input(0);
  node.set_output(0, saturates ? b.call("SaturateCast", {x}, type) : b.cast(x, type));
}

void bit_cast(NodeContext& node) {
  const std::optional<DType> type = node.dtype("to");
  expect(type && bits(*type) == bits(node.type(0)), "it needs a type as wide as its input's");
  Program p;
  const int x = p.input(0);
  p.call("BitCast", {x, p.constant(static_cast<int>(node.type(0)))}, *type);
  node.set_output(0, node.builder().elementwise(p, {node.input(0)}, type));
}

void prelu(NodeContext& node) {
  Builder& b = node.builder();
  const bool by_channel = node.opset() < 7 && node.rank(1) == 1 && node.rank(0) > 2;
  const TensorId slope = by_channel ? per_channel(b, node.input(1), node.rank(0)) : node.input(1);
  node.set_output(0, b.call("PRelu", {node.input(0), slope}));
}

void multiply_add(NodeContext& node, double factor, TensorId addend) {
  Program program;
  const int scaled = program.call("Mul", {program.input(0), program.constant(factor)});
  program.call("Add", {scaled, program.input(1)});
  node.set_output(0, node.builder().elementwise(program, {node.input(0), addend}));
}

void image_scaler(NodeContext& node) {
  Builder& b = node.builder();
  const NodeContext::Reals bias = node.reals("bias", {0});
  const TensorId addend = per_channel(b, b.literal({std::ssize(bias)}, node.type(0), bias), node.shape(0, 2).size());
  multiply_add(node, node.real("scale", 1), addend);
}

void dropout(NodeContext& node) {
  Builder& b = node.builder();
  const bool trains = node.has_input(2) && node.known_int(2) != 0;
  if (trains && (!node.has_input(1) || node.known_real(1) != 0)) {
    throw Unsupported("it is in training mode", "export the model for inference");
  }
  node.ignore({"ratio", "seed"});
  node.ignore_input(1);
  node.set_output(0, node.input(0));
  const DType mask = node.opset() < 10 ? node.type(0) : DType::kBool;
  if (node.wants_output(1)) node.set_output(1, b.expand(b.scalar(1, mask), node.shape(0)));
}

void is_inf(NodeContext& node) {
  Builder& b = node.builder();
  const auto flag = [&](std::string_view name) { return b.scalar(node.integer(name, 1) != 0 ? 1 : 0, DType::kBool); };
  node.set_output(0, b.call("IsInf", {node.input(0), flag("detect_negative"), flag("detect_positive")}, DType::kBool));
}

void add_by_name(TranslatorTable& table) {
  const auto unary = [](NodeContext& node) { node.set_output(0, activation(node, node.op_type(), node.input(0))); };
  for (const char* name : {"Abs",  "Neg",       "Sign", "Ceil",     "Floor",    "Round", "Sqrt",      "Reciprocal",
                           "Exp",  "Log",       "Erf",  "Sin",      "Cos",      "Tan",   "Asin",      "Acos",
                           "Atan", "Sinh",      "Cosh", "Tanh",     "Asinh",    "Acosh", "Atanh",     "Sigmoid",
                           "Relu", "HardSwish", "Mish", "Softplus", "Softsign", "Not",   "BitwiseNot"}) {
    table.add(name, unary);
  }
  for (const Activation& entry : kActivations) table.add(entry.name, unary);
  for (const char* name :
       {"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}) {
    table.add(name, [](NodeContext& node) { binary(node, node.op_type()); });
  }
  for (const char* name : {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) {
    table.add(name, [](NodeContext& node) { binary(node, node.op_type(), DType::kBool); });
  }
}

}  // namespace

TensorId activation(NodeContext& node, std::string_view op_type, TensorId x) {
  Builder& b = node.builder();
  std::vector<TensorId> operands{x};
  for (const Activation& entry : kActivations) {
    for (const Parameter& parameter : entry.parameters) {
      if (entry.name != op_type || parameter.name.empty()) continue;
      operands.push_back(b.scalar(node.real(parameter.name, parameter.otherwise), DType::kFloat32));
    }
  }
  return b.call(op_type, operands);
}

void add_elementwise(TranslatorTable& table) {
  add_by_name(table);
  table.add("Sum", [](NodeContext& node) { variadic(node, "Add", false); });
  table.add("Mean", [](NodeContext& node) { variadic(node, "Add", true); });
  table.add("Min", [](NodeContext& node) { variadic(node, "Min", false); });
  table.add("Max", [](NodeContext& node) { variadic(node, "Max", false); });
  table.add("Mod", [](NodeContext& node) { binary(node, node.flag("fmod") ? "Fmod" : "Mod"); });
  table.add("BitShift", [](NodeContext& node) {
    binary(node, node.choice("direction", {"RIGHT", "LEFT"}) == "LEFT" ? "ShiftLeft" : "ShiftRight");
  });
  table.add("Gelu", [](NodeContext& node) {
    node.set_output(0, activation(node, node.choice("approximate", {"none", "tanh"}) == "tanh" ? "GeluTanh" : "Gelu",
                                  node.input(0)));
  });
  table.add("Where", [](NodeContext& node) {
    node.set_output(0, node.builder().call("Where", {node.input(0), node.input(1), node.input(2)}, node.type(1)));
  });
  table.add("IsNaN",
            [](NodeContext& node) { node.set_output(0, node.builder().call("IsNaN", {node.input(0)}, DType::kBool)); });
  table.add("IsInf", is_inf);
  table.add("Clip", clip);
  table.add("PRelu", prelu);
  table.add("Dropout", dropout);
  table.add("Cast", [](NodeContext& node) {
    const std::optional<DType> type = node.dtype("to");
    if (!type) throw BadInput("it does not say which type to cast to");
    cast(node, *type);
  });
  table.add("BitCast", bit_cast);
  table.add("CastLike", [](NodeContext& node) { cast(node, node.type(1)); });
  table.add("ImageScaler", image_scaler);
  table.add("Affine", [](NodeContext& node) {
    multiply_add(node, node.real("alpha", 1), node.builder().scalar(node.real("beta", 0), node.type(0)));
  });
  table.add("Scale", [](NodeContext& node) {
    Builder& b = node.builder();
    node.set_output(0, b.call("Mul", {node.input(0), b.scalar(node.real("scale", 1), node.type(0))}));
  });
}

}  // namespace hexfit
