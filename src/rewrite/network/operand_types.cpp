#include "rewrite/network/operand_types.h"

#include <fmt/format.h>

#include <array>

#include "base/ranges.h"
#include "base/text.h"

namespace hexfit::rewrite {
namespace {

/// Their first three operands are floats of one type.
constexpr auto kOfFloats = std::to_array<std::string_view>({"AveragePool",
                                                            "Celu",
                                                            "Conv",
                                                            "ConvTranspose",
                                                            "Cos",
                                                            "Elu",
                                                            "Exp",
                                                            "Gelu",
                                                            "GlobalAveragePool",
                                                            "GlobalMaxPool",
                                                            "GRU",
                                                            "GroupNormalization",
                                                            "HardSigmoid",
                                                            "HardSwish",
                                                            "InstanceNormalization",
                                                            "LayerNormalization",
                                                            "LeakyRelu",
                                                            "Log",
                                                            "LogSoftmax",
                                                            "LpNormalization",
                                                            "LpPool",
                                                            "LRN",
                                                            "LSTM",
                                                            "Mean",
                                                            "MeanVarianceNormalization",
                                                            "Mish",
                                                            "Reciprocal",
                                                            "RNN",
                                                            "Selu",
                                                            "Sigmoid",
                                                            "Sin",
                                                            "Softmax",
                                                            "Softplus",
                                                            "Softsign",
                                                            "Sqrt",
                                                            "Sum",
                                                            "Tanh"});
/// All their operands have one type.
constexpr auto kOfOneType = std::to_array<std::string_view>(
    {"Add",  "And",         "Clip",   "Concat", "Div", "Einsum", "Equal", "Gemm", "Greater", "GreaterOrEqual",
     "Less", "LessOrEqual", "MatMul", "Max",    "Min", "Mod",    "Mul",   "Or",   "PRelu",   "Sub",
     "Xor"});
/// No others compute on floats of 8 bits or fewer, or on integers of fewer.
constexpr auto kOfNarrowTypes = std::to_array<std::string_view>(
    {"BitCast", "Cast",    "CastLike",  "DequantizeLinear", "Flatten",        "Identity", "If",   "IsInf",
     "IsNaN",   "Loop",    "Pad",       "QLinearMatMul",    "QuantizeLinear", "Reshape",  "Scan", "Shape",
     "Size",    "Squeeze", "Transpose", "Unsqueeze"});

bool is_narrow(DType type) { return bits(type) < (is_float(type) ? 16 : 8); }

/// A sampler's grid, and the scales of the operators that carry their own.
bool must_be_float(std::string_view type, std::size_t operand) {
  if (type.ends_with("GridSample")) return operand == 1;
  if (type.ends_with("GatherBlockQuantized") || type.ends_with("MatMulNBits")) return operand == 2;
  if (type == "QLinearConv" || type == "QLinearMatMul" || type.ends_with("QLinearAdd") ||
      type.ends_with("QLinearMul")) {
    return operand == 1 || operand == 4 || operand == 6;
  }
  if (type.ends_with("QGemm")) return operand == 1 || operand == 4 || operand == 7;
  if (type.ends_with("QLinearConcat")) return operand % 3 == 0;
  return type.starts_with("com.microsoft.QLinear") && !type.ends_with("Where") && !type.ends_with("Conv") &&
         (operand == 1 || operand == 3);
}

/// The first operand that is at fault, or null.
Value ill_typed_operand(const Node& node) {
  const std::string& type = node.op->type;
  const bool of_floats = contains(kOfFloats, type);
  const bool is_coding = type == "QuantizeLinear" || type == "DequantizeLinear";
  Value first = nullptr;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value operand = node.inputs[i];
    if (operand == nullptr || !operand->sized) continue;
    const bool shares_type = (of_floats && i < 3) || contains(kOfOneType, type) || (type == "Where" && i > 0);
    if (shares_type && first == nullptr) first = operand;
    if (shares_type && operand->type != first->type) return operand;
    if (must_be_float(type, i) && !is_float(operand->type)) return operand;
    if (type == "Where" && i == 0 && operand->type != DType::kBool) return operand;
    // Only since opset 23 may a scale be an integer, and then only for integers.
    if (is_coding && i == 1 && !is_float(operand->type) && (type != "QuantizeLinear" || is_float(node.inputs[0]->type)))
      return operand;
    // The runtime's own operators keep weights and caches in such types.
    const bool is_stored = type.starts_with("com.microsoft.") && (operand->fixed || i > 0);
    if (is_narrow(operand->type) && !is_stored && !contains(kOfNarrowTypes, type)) return operand;
  }
  return nullptr;
}

}  // namespace

bool lacks_its_floats(const Node& node) {
  return contains(kOfFloats, node.op->type) && !node.inputs.empty() && node.inputs[0] != nullptr &&
         !is_float(node.inputs[0]->type);
}

void require_valid_types(const Network& network) {
  for (const Node& node : *network.nodes) {
    const Value operand =
        node.op->type.starts_with("hexfit.") || (node.opaque && !node.degenerate) ? nullptr : ill_typed_operand(node);
    if (operand == nullptr) continue;
    throw IllTyped(printable(fmt::format("node \"{}\" ({}): ONNX does not allow its operand \"{}\" to be {} here",
                                         node.name, node.op->type, operand->name, name(operand->type))),
                   "export the model again; onnx.checker.check_model with full_check=True finds such faults");
  }
}

}  // namespace hexfit::rewrite
