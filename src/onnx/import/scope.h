// The names that one graph, subgraph or function call can see, and what they stand for.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "onnx/document/onnx_file.h"

namespace hexfit {

struct Value {
  enum class Kind : std::uint8_t {
    kNone,  ///< An input that is left out, or an empty optional.
    kTensor,
    kSequence,
    kUnsized,  ///< It follows from something that we could not import.
  };
  Kind kind = Kind::kNone;
  TensorId tensor{};
  std::shared_ptr<const std::vector<TensorId>> items;
  std::string cause;  ///< For kUnsized: why, if that is still to be reported when a node reads it.
  int record = -1;    ///< Its position in `FileGraph::tensors`, once it has a name.

  [[nodiscard]] static Value of(TensorId tensor) { return {.kind = Kind::kTensor, .tensor = tensor}; }
  [[nodiscard]] static Value sequence(std::vector<TensorId> items);
  [[nodiscard]] static Value unsized(std::string cause = {}) {
    return {.kind = Kind::kUnsized, .cause = std::move(cause)};
  }
};

class Scope {
 public:
  /// The model's own graph.
  Scope(const file::Graph& graph, const file::Opsets& opsets) : graph_(&graph), opsets_(&opsets) {}

  /// A subgraph, which sees this scope's names. `prefix` keeps its nodes' names apart from others.
  [[nodiscard]] Scope nested(const file::Graph& graph, const std::string& prefix) const;
  /// The body of a function, which sees only its arguments.
  [[nodiscard]] Scope called(const file::Function& function, const file::Node& caller) const;

  [[nodiscard]] const file::Graph& graph() const { return *graph_; }
  [[nodiscard]] bool is_subgraph() const { return sees_outer_; }
  [[nodiscard]] int depth() const { return depth_; }
  [[nodiscard]] std::string full_name(const std::string& name) const { return prefix_ + name; }
  /// Nothing if neither this scope nor the model imports the domain.
  [[nodiscard]] std::optional<int> opset(std::string_view domain) const;

  void define(const std::string& name, Value value) { values_[name] = std::move(value); }
  /// Null if nothing has that name.
  [[nodiscard]] const Value* find(const std::string& name) const;
  /// What the file declares about a value of this graph; null if it gives no shape.
  [[nodiscard]] const file::ValueInfo* declared(const std::string& name);

  /// `node` with the caller's attributes in place of its references to them.
  [[nodiscard]] file::Node resolved(const file::Node& node) const;

 private:
  const file::Graph* graph_;
  const file::Opsets* opsets_;
  const Scope* outer_ = nullptr;
  bool sees_outer_ = false;
  const file::Node* caller_ = nullptr;
  const file::Node* defaults_ = nullptr;
  int depth_ = 0;
  std::string prefix_;
  std::unordered_map<std::string, Value> values_;
  std::optional<std::unordered_map<std::string_view, const file::ValueInfo*>> declared_;
};

}  // namespace hexfit
