// The next list of a graph's nodes, as one round of `flatten` writes it, with what is known of the present one.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/document/document.h"
#include "onnx/document/unique_names.h"
#include "onnx/write/survey.h"

namespace hexfit {

class Draft {
 public:
  using Names = std::vector<std::string>;
  using NewAttributes = file::Named<file::NewNode::Attribute>;

  Draft(file::Document document, const ImportOptions& options);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  [[nodiscard]] const file::Model& file() const { return file_; }
  /// The node that writes a tensor, or null.
  [[nodiscard]] const file::Node* producer(const std::string& name) const;
  [[nodiscard]] bool is_uncertain(const std::string& name) { return survey().uncertain.contains(name); }
  /// Whether an output of the graph depends on it.
  [[nodiscard]] bool is_needed(const std::string& name) const;
  /// These three give nothing unless the answer is certain.
  [[nodiscard]] const Port* port(const std::string& name);
  [[nodiscard]] std::optional<Attributes::Ints> integers(const std::string& name);
  [[nodiscard]] std::optional<std::int64_t> trips(const file::Node& loop);

  /// New nodes are named after this one.
  void visit(const file::Node& node) { node_ = &node; }
  void keep();
  /// Whether this many copies of a body stay within the limits on unrolling.
  [[nodiscard]] bool has_room(const file::Graph& body, std::int64_t copies);
  /// A copy of the node's subgraph of this name, or of the function that it calls if the name is empty.
  void add_body(std::string attribute, std::string prefix, Names inputs, Names outputs);
  /// Its result, which takes a new name unless one is given.
  std::string add(const std::string& type, Names inputs, NewAttributes attributes = {}, std::string output = {});
  [[nodiscard]] std::string new_name(const std::string& suffix);
  std::string constant(const Dims& shape, const Attributes::Ints& values, DType type = DType::kInt64);
  /// The part of `x` at one index of an axis, without that axis.
  std::string element(const std::string& x, std::int64_t axis, std::int64_t index);
  /// Joins along a new axis.
  std::string stack(const Names& parts, std::int64_t axis, std::string output = {});

  [[nodiscard]] file::Document finish() &&;

 private:
  /// Imports the graph when it is first asked about.
  Survey& survey();

  file::Document document_;
  ImportOptions options_;
  file::Model file_;
  std::unordered_map<std::string, const file::Node*> producers_;
  std::optional<Survey> survey_;
  std::unordered_map<std::string, std::size_t> surveyed_;  ///< The place of each tensor among the survey's outputs.
  file::UniqueNames names_;
  const file::Node* node_ = nullptr;
  std::vector<file::NewNode> nodes_;
  std::vector<file::Tensor> constants_;
  std::int64_t unrolled_nodes_ = 0;
};

}  // namespace hexfit
