// An ONNX graph as the rewrites see it: nodes that point to their operands, with every shape bound.
//
// A pair of QuantizeLinear and DequantizeLinear on an activation is no node here. It is the `rounding` of the tensor
// before it, so a rewrite matches a quantised graph as it matches a float one:
//
//     in the file:  MatMul -> Q -> DQ -> Reshape -> Q -> DQ        here:  MatMul(rounded) -> Reshape(rounded)
//
// Operations on weights are ordinary nodes, which are folded when the model is written. So no rewrite needs the
// weights' values, and none has to know whether they are there.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/write/static_model.h"

namespace hexfit::rewrite {

struct Node;
struct Tensor;
/// Null for an operand that is left out, and for "no match".
using Value = const Tensor*;

/// real = (code - zero) * scale, with one scale for the whole tensor.
struct Rounding {
  double scale = 1;
  double zero = 0;
  DType codes = DType::kUInt8;
  std::string domain;  ///< Of the pair's nodes.
  /// The pair as the file has it, if it does.
  const file::Node* quantize = nullptr;
  const file::Node* dequantize = nullptr;
};
using RoundingPtr = std::shared_ptr<const Rounding>;

/// Whether both are absent, or round to grids that differ by no more than the noise of a calibration.
[[nodiscard]] bool same_rounding(const RoundingPtr& a, const RoundingPtr& b);

using NewAttributes = file::Named<file::NewNode::Attribute>;

/// Types of node that ONNX lacks: a graph's input, an initializer, and a pair of Q and DQ that stands alone.
inline constexpr std::string_view kInput = "hexfit.Input";
inline constexpr std::string_view kInitializer = "hexfit.Initializer";
inline constexpr std::string_view kRequantize = "hexfit.Requantize";

struct Operation {
  std::string type;                    ///< With its domain in front, unless that is the default or it is a Q or DQ.
  Attributes attributes;               ///< All of them.
  NewAttributes changed;               ///< Those that a rewrite gave.
  const file::Node* origin = nullptr;  ///< The node of the file that it copies.
  std::string domain;                  ///< Of a new node.
  std::vector<std::string> dropped;    ///< The attributes of `origin` that a rewrite took away.
};

struct Tensor {
  const Node* node = nullptr;
  std::string name;  ///< Empty if a rewrite made it.
  Dims shape;
  DType type = DType::kFloat32;
  bool sized = true;     ///< False after an unknown operator, or a length that depends on the data.
  bool fixed = false;    ///< Known before the run: a weight, or a function of weights.
  ConstantPtr constant;  ///< If it is fixed, and no rewrite derived it.
  RoundingPtr rounding;
  std::vector<const Node*> readers;  ///< Once for each use. Empty for what the pass at hand has made.
  bool is_output = false;

  /// False for any node that has an operand or a result of unknown shape, so that no rewrite matches one.
  [[nodiscard]] bool is(std::string_view type) const;
  /// Null if the node has no such operand.
  [[nodiscard]] Value input(int index) const;
  [[nodiscard]] const Attributes& attributes() const;
  [[nodiscard]] int rank() const { return shape.size(); }
  [[nodiscard]] std::int64_t elements() const { return shape.product(); }
  /// Whether it is gone once its one reader is replaced.
  [[nodiscard]] bool read_once() const { return readers.size() == 1 && !is_output; }
  /// The opposite, but false for what the pass at hand has made, which has no readers yet.
  [[nodiscard]] bool is_shared() const { return readers.size() > 1 || is_output; }
};

struct Node {
  std::shared_ptr<const Operation> op;
  std::string name;
  std::vector<Value> inputs;  ///< Then what its subgraphs read.
  std::vector<Tensor> outputs;
  /// Ascends in running order. A pass's new nodes follow the node that they replace, and count up in `second`.
  std::pair<int, int> order;
  bool made = false;        ///< By a rewrite.
  bool opaque = false;      ///< It has subgraphs, or a shape that is unknown or empty, or is degenerate.
  bool degenerate = false;  ///< No rule is even offered it; degenerate.h says why.
  bool undefined = false;   ///< Its results are, and so it is degenerate.
};

/// Whether an operand has an unknown shape, or is empty where that has no use.
[[nodiscard]] bool reads_unusable(const Node& node);

inline bool Tensor::is(std::string_view kind) const { return node->op->type == kind && !node->opaque; }
inline Value Tensor::input(int index) const { return index < std::ssize(node->inputs) ? node->inputs[index] : nullptr; }
inline const Attributes& Tensor::attributes() const { return node->op->attributes; }

struct NamedValue {
  std::string name;
  Value value = nullptr;
};

/// How to get a new input or output from the original one: take `slice`, transpose by `perm`, convert to `type`.
struct IoChange {
  struct Range {
    int axis = 0;
    std::int64_t start = 0;
    std::int64_t stop = 0;
  };
  std::string name;
  DType type = DType::kFloat32;
  std::optional<Range> slice;
  std::optional<Dims> perm;
};

struct Edits;

/// A value. No node changes once it is made: a pass returns a new network.
struct Network {
  std::shared_ptr<const StaticModel> source;
  std::shared_ptr<const std::deque<Node>> nodes;  ///< In running order.
  std::vector<Value> inputs;
  std::vector<NamedValue> outputs;
  int opset = 0;  ///< To be written. The nodes of the file keep the meaning that they have under `file_opset`.
  std::vector<IoChange> io_changes;
  std::vector<std::string> flag_inputs;  ///< Float inputs for which a rewrite holds only if they are 0 or 1.
  int sites = 0;                         ///< The places that passes have changed so far.
  /// If it is not null, each pass adds its edits, for the check.
  std::shared_ptr<std::vector<std::shared_ptr<const Edits>>> history;

  [[nodiscard]] int file_opset() const;
  [[nodiscard]] bool has_roundings() const;
};

/// `model` has its constants folded.
[[nodiscard]] Network read_network(std::shared_ptr<const StaticModel> model);

/// The nodes that the outputs of `network` need, as a network of its own. Each operand is first given to `resolve`.
/// Equal nodes that rewrites made become one.
[[nodiscard]] Network rebuilt(Network network, const std::function<Value(Value)>& resolve);

/// The node behind each name that a written node's result has. The pairs of Q and DQ are left out.
using WrittenNodes = std::unordered_map<std::string, const Node*>;

/// With the source's metadata, and its weights by reference.
[[nodiscard]] file::Document write_network(const Network& network, WrittenNodes* nodes = nullptr);

/// Whether every node can be written under this later opset.
[[nodiscard]] bool can_raise_opset(const Network& network, int opset);

}  // namespace hexfit::rewrite
