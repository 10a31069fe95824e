// Stores the tensors of a float model as its encodings file says.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/text.h"
#include "onnx/document/limits.h"
#include "onnx/import/encodings.h"

namespace hexfit {
namespace {

/// Weights whose output channels lie on axis 1; all others have them on axis 0.
std::set<std::string> inputs_first(const file::Graph& graph) {
  std::set<std::string> names;
  for (const file::Node& node : graph.nodes) {
    const bool plain_gemm = node.op_type == "Gemm" && node.attributes.integer("transB", 0) == 0;
    if (node.inputs.size() > 1 && (node.op_type == "MatMul" || node.op_type == "ConvTranspose" || plain_gemm)) {
      names.insert(node.inputs[1]);
    }
  }
  return names;
}

Coding coding_of(Builder& b, const Encoding& encoding, const Dims& shape, bool channels_second) {
  Coding coding{.codes = encoding.codes,
                .axis = encoding.axis.value_or((encoding.block_size > 0) == channels_second ? 0 : 1),
                .block_size = encoding.block_size,
                .spans_kernel = encoding.block_size > 0};
  const bool transposed = !encoding.axis && encoding.block_size > 0 && channels_second && shape.size() >= 2;
  const auto listed = [&](const std::vector<double>& values, DType type) {
    const TensorId list = b.literal({std::ssize(values)}, type, values);
    if (!transposed || std::ssize(values) % shape[1] != 0) return list;
    return b.transpose(b.reshape(list, {shape[1], std::ssize(values) / shape[1]}), {1, 0});
  };
  coding.scale = listed(encoding.scales, DType::kFloat32);
  const bool is_whole = std::ranges::all_of(encoding.zeros, [](double zero) { return zero == std::round(zero); });
  coding.zero = listed(encoding.zeros, is_whole ? encoding.codes : DType::kFloat32);
  return coding;
}

TensorId recode(Session& session, TensorId tensor, const Encoding& encoding, bool channels_second) {
  Builder& b = session.builder();
  if (!is_float(b.type(tensor)) || b.shape(tensor).product() == 0) return tensor;
  if (encoding.scales.empty()) {
    if (!b[tensor].quantization) b.graph()[tensor].stored = encoding.codes;
    return tensor;
  }
  const TensorId result = session.quantizer().stored(tensor, coding_of(b, encoding, b.shape(tensor), channels_second));
  Tensor& stored = b.graph()[result];
  if (stored.role == Role::kWeight) stored.name = b[tensor].name;
  if (stored.quantization && stored.quantization->side_bits > 0) stored.quantization->side_bits = encoding.side_bits;
  return result;
}

void check_names(const Encodings& encodings, const file::Graph& graph, Model& model) {
  std::set<std::string> strays;
  for (const auto& entry : encodings) strays.insert(entry.first);
  for (const file::ValueInfo& input : graph.inputs) strays.erase(input.name);
  for (const file::Tensor& initializer : graph.initializers) strays.erase(initializer.name);
  for (const file::Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) strays.erase(name);
  }
  if (strays.empty()) return;
  const std::string message = fmt::format("{} of the {} encodings name no tensor of the model, such as \"{}\"",
                                          strays.size(), encodings.size(), printable(*strays.begin()));
  const std::string fix = "pass the encodings that were exported with this very file";
  if (strays.size() == encodings.size()) throw BadInput(message, fix);
  model.warnings.push_back({"unused_encodings", {}, message, fix});
}

}  // namespace

void apply_encodings(Encodings encodings, const file::Graph& graph, Session& session) {
  check_names(encodings, graph, session.model());
  session.set_recoder([&session, encodings = std::move(encodings), second = inputs_first(graph)](
                          const std::string& name, TensorId tensor) {
    const auto found = encodings.find(name);
    if (found == encodings.end()) return tensor;
    try {
      return recode(session, tensor, found->second, second.contains(name));
    } catch (const BadInput& error) {
      throw Refusal(fmt::format("the encoding of \"{}\": {}", printable(name), error.what()),
                    "pass the encodings that were exported with this very file");
    }
  });
}

}  // namespace hexfit
