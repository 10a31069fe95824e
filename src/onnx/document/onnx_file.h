// What a `Document` holds, as plain structs, so that only this folder needs protobuf.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "ir/ops/attributes.h"
#include "onnx/document/weights.h"

namespace hexfit::file {

struct Dim {
  std::int64_t value = -1;  ///< Negative if it is not fixed.
  std::string name;
};

/// What the file declares about a value.
struct ValueInfo {
  std::string name;
  std::optional<DType> type;
  std::optional<std::vector<Dim>> shape;
  std::string foreign;  ///< For what is no numeric tensor: "a sequence", "a tensor of strings".
};

struct Tensor {
  std::string name;
  Dims shape;
  std::optional<DType> type;  ///< Nothing for strings and complex numbers.
  ConstantPtr constant;
};

struct Graph;

template <typename Value>
using Named = std::vector<std::pair<std::string, Value>>;

/// Null if there is none of that name.
template <typename Value>
[[nodiscard]] const Value* find_named(const Named<Value>& list, std::string_view name) {
  for (const auto& entry : list) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

struct Node {
  std::string name;  ///< Never empty: a node without one takes its first output's.
  std::string domain;
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;  ///< An empty name is an optional input that is left out.
  std::vector<std::string> outputs;
  int position = 0;                   ///< Among the nodes of its graph, as the document lists them.
  std::vector<std::string> captures;  ///< What its subgraphs read from outside.
  Attributes attributes;
  Named<Tensor> tensors;
  Named<std::shared_ptr<const Graph>> graphs;
  Named<std::string> references;  ///< In a function: attributes that take the value of one of the caller's.
};

struct Graph {
  std::vector<Node> nodes;  ///< Sorted: each follows those that it reads.
  std::vector<Tensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_info;
};

/// By domain; the default domain is "".
using Opsets = std::map<std::string, int, std::less<>>;

struct Function {
  Graph body;
  Node defaults;  ///< Only its attributes count.
  Opsets opsets;
};

/// Before this IR version, each initializer had to be an input too.
inline constexpr std::int64_t kIrWithoutWeightInputs = 4;

struct Model {
  Graph graph;
  Opsets opsets;
  std::map<std::string, Function, std::less<>> functions;  ///< By `function_key`.
  std::string hash;
  bool inputs_replace_weights = false;  ///< A weight that is listed as an input is only its default.
};

[[nodiscard]] inline std::string function_key(const std::string& domain, const std::string& name,
                                              const std::string& overload) {
  return domain + ":" + name + ":" + overload;
}

/// The type of one of ONNX's element type numbers; nothing if it is not numeric.
[[nodiscard]] std::optional<DType> dtype_of(std::int64_t onnx_type);
[[nodiscard]] int element_type(DType type);

/// All but the hash. Throws BadInput for a cycle or a malformed tensor.
[[nodiscard]] Model read_model(const onnx::ModelProto& proto, const Weights& weights);

}  // namespace hexfit::file
