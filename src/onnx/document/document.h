// An ONNX model that can be edited, imported and written back without loading its weights.
#pragma once

#include <unordered_map>
#include <variant>

#include "ir/model.h"
#include "onnx/document/onnx_file.h"

namespace hexfit::file {

struct NewNode {
  using Attribute = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>>;
  std::string op_type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Named<Attribute> attributes;
  std::string name;
  std::string domain;
  /// The position of a node of the document, from which it takes all but its inputs and outputs. A name or an attribute
  /// that is given here replaces that node's.
  std::optional<int> copy_of;
  std::vector<std::string> dropped_attributes;  ///< Of that node.

  struct Body {
    std::string attribute;  ///< That holds the subgraph; empty for the function that the node calls.
    std::string prefix;     ///< Of the names in the copy.
  };
  /// If it is set, this stands for the nodes inside that node, with the body's own inputs and outputs.
  std::optional<Body> body;
};

/// Some of a graph's nodes, in running order, and the tensors at their border.
struct Part {
  std::vector<const Node*> nodes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// A value: editing a copy copies the nodes, never the weights. Every field that is not edited is written back.
class Document {
 public:
  /// External data is looked for in `folder`; without one it is absent. Throws BadInput if this is no ONNX model.
  [[nodiscard]] static Document parse(const FileBytes& bytes, const std::optional<std::string>& folder);

  /// A snapshot. Its nodes identify those of this document and of its copies, until `set_nodes`.
  [[nodiscard]] Model contents() const;

  /// The graph's new nodes, in running order. Initializers that neither they nor the outputs read are dropped, and so
  /// are the declarations of tensors that are gone.
  void set_nodes(const std::vector<NewNode>& nodes);
  /// Each replaces any initializer of its name, and is loaded only when it is written.
  void add_initializers(const std::vector<Tensor>& tensors);
  /// Gives the tensor of each of these Constant nodes an initializer, bit for bit. The nodes stay until they are
  /// dropped.
  void copy_to_initializers(const std::vector<const Node*>& constants);
  /// Of the default domain. The caller sees to it that the nodes suit it.
  void raise_opset(int version);
  /// Each tensor keeps its declaration, if it has one; `bind_shapes` gives or changes it.
  void set_interface(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);
  /// Declares the types and shapes of `ports`. Other declarations get the values of the named dimensions.
  void bind_shapes(const std::unordered_map<std::string, Port>& ports,
                   const std::unordered_map<std::string, std::int64_t>& dimensions = {});
  /// A model with a new graph of this name: the part's nodes, and the initializers that they read.
  [[nodiscard]] Document part(const std::string& name, const Part& part) const;

  /// NAME.weights, if it is needed, and NAME.onnx. Weights are streamed from where they lie. Inline ones stay inline,
  /// as raw data, unless the model would pass protobuf's 2 GiB. Absent ones are still referred to.
  /// With `shared`, all but the smallest go into that file.
  [[nodiscard]] std::vector<OutputFile> files(const std::string& name, std::optional<DataFile> shared = {}) const;
  [[nodiscard]] std::string graph_name() const;
  [[nodiscard]] bool refers_to(const std::string& location) const { return weights_.refers_to(location); }
  /// The locations of the external data that is not there to copy.
  [[nodiscard]] std::vector<std::string> absent_files() const { return weights_.absent_files(); }

 private:
  Document(std::shared_ptr<onnx::ModelProto> proto, Weights weights, std::string hash)
      : proto_(std::move(proto)), weights_(std::move(weights)), hash_(std::move(hash)) {}

  /// The protobuf, no longer shared with any copy.
  onnx::ModelProto& edit();

  std::shared_ptr<onnx::ModelProto> proto_;
  Weights weights_;
  std::string hash_;  ///< Of the file; empty once it is edited.
};

/// What `Model::hash` holds.
[[nodiscard]] std::string hash_of(std::string_view bytes);

}  // namespace hexfit::file
