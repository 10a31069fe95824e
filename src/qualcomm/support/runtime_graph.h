// A file's graph as the provider gets it from ONNX Runtime: constants are folded, an If that they decide is replaced by
// its branch, and nodes that do nothing are gone.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "ir/file_graph.h"

namespace hexfit::support {

struct Node;

struct Edge {
  const FileTensor* file = nullptr;
  Node* producer = nullptr;    ///< Null for an input or a constant.
  std::vector<Node*> readers;  ///< Once for each use.
  bool constant = false;
  bool is_output = false;
  const Node* opened_by = nullptr;  ///< If its shape is not static: the first node whose result's was not.

  [[nodiscard]] bool sized() const { return file->type.has_value(); }
  [[nodiscard]] bool is_real() const { return sized() && is_float(*file->type); }
  [[nodiscard]] bool is_port() const { return is_output || file->origin == FileTensor::Origin::kInput; }
  [[nodiscard]] const Dims& shape() const { return file->shape; }
  /// Null unless one node alone reads it, and it is no output.
  [[nodiscard]] Node* only_reader() const;
};

struct Node {
  const FileNode* file = nullptr;
  std::string_view type;      ///< The domain is left out of Q and DQ.
  std::vector<Edge*> inputs;  ///< Null for one that is left out.
  std::vector<Edge*> outputs;
  std::vector<Edge*> captures;  ///< What its subgraphs read, and for an If also their results.
  const Node* branch_of = nullptr;
  const Node* fused_into = nullptr;  ///< It goes where that node goes, and is not judged itself.
  bool fused = false;                ///< It stands for a group that is taken as a whole.
  bool holds_weight = false;         ///< One of its subgraphs has a weight of its own.
  int position = 0;

  [[nodiscard]] Edge* input(int index) const { return index < std::ssize(inputs) ? inputs[index] : nullptr; }
  [[nodiscard]] Edge* output() const { return outputs.empty() ? nullptr : outputs[0]; }
  [[nodiscard]] const Attributes& attributes() const { return file->attributes; }
  [[nodiscard]] bool is_coding() const { return type == "QuantizeLinear" || type == "DequantizeLinear"; }
};

/// The node that makes or alone reads an edge, if it has this type. The edge may be null.
[[nodiscard]] Node* made_by(const Edge* edge, std::string_view type);
[[nodiscard]] Node* read_by(const Edge* edge, std::string_view type);

/// The values of a small constant. Empty if they are not known.
[[nodiscard]] std::vector<double> values_of(const Edge* edge);

/// Valid as long as the file's graph is.
class RuntimeGraph {
 public:
  /// With `fix_weights`, a weight that is listed as an input is constant all the same.
  RuntimeGraph(const FileGraph& file, bool fix_weights);
  RuntimeGraph(const RuntimeGraph&) = delete;
  RuntimeGraph& operator=(const RuntimeGraph&) = delete;

  /// In running order. The nodes of an If's branches come just before it.
  [[nodiscard]] std::deque<Node>& nodes() { return nodes_; }
  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Edge*>& outputs() const { return outputs_; }

 private:
  void add(const FileNode& file);
  [[nodiscard]] Edge* edge(int position) const { return position < 0 ? nullptr : current_[position]; }
  [[nodiscard]] bool bypass(const Node& node);

  std::vector<Edge> edges_;
  std::vector<Edge*> current_;  ///< For each tensor of the file, the edge that stands for it.
  std::deque<Node> nodes_;
  std::vector<Edge*> outputs_;
};

}  // namespace hexfit::support
