// Copies the nodes of subgraphs and functions into the main graph, for `Document::set_nodes`.
#pragma once

#include <string>
#include <unordered_map>

#include "onnx/document/document.h"
#include "onnx/document/unique_names.h"

namespace onnx {
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace hexfit::file {

class BodyWriter {
 public:
  /// No copy takes a name that `model`'s main graph or one of `nodes` uses.
  BodyWriter(onnx::ModelProto& model, const std::vector<NewNode>& nodes);

  /// Appends the nodes of `node.body` to `graph`. Its weights join the model's, once however many copies read them.
  void write(const NewNode& node, onnx::GraphProto& graph);

 private:
  using Renames = std::unordered_map<std::string, std::string>;

  template <typename Body>
  void copy(const Body& body, const NewNode& node, Renames names, onnx::GraphProto& graph);
  [[nodiscard]] std::string hoisted(const onnx::TensorProto& weight, const std::string& name);
  void rename(onnx::NodeProto& node, const Renames& names, const std::string& prefix);
  void rename(onnx::GraphProto& subgraph, Renames names, const std::string& prefix);

  onnx::ModelProto* model_;
  UniqueNames tensor_names_;
  UniqueNames node_names_;
  std::unordered_map<const void*, std::string> hoisted_;
};

/// Drops the functions that the main graph no longer reaches.
void drop_uncalled_functions(onnx::ModelProto& model);

}  // namespace hexfit::file
