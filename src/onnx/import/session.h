// One walk over a file's nodes, which builds the model.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/model.h"
#include "onnx/import/assumptions.h"
#include "onnx/import/dimensions.h"
#include "onnx/import/quantizer.h"
#include "onnx/import/recorder.h"
#include "onnx/import/scope.h"

namespace hexfit {

/// A fault in the file whose message names its node already.
class NodeError : public BadInput {
 public:
  using BadInput::BadInput;
};

class Session {
 public:
  /// Gives the tensor that readers of a name are to see, which may be a quantised form of it.
  using Recoder = std::function<TensorId(const std::string& name, TensorId tensor)>;

  Session(const file::Model& file, Model& model, Symbols symbols, const ImportOptions& options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] Model& model() const { return *model_; }
  [[nodiscard]] Builder& builder() { return builder_; }
  [[nodiscard]] Quantizer& quantizer() { return quantizer_; }
  [[nodiscard]] Assumptions& assumptions() { return assumptions_; }
  /// That of the node being translated.
  [[nodiscard]] Scope& scope() const { return *scope_; }
  void set_recoder(Recoder recoder) { recoder_ = std::move(recoder); }

  void define(const std::string& name, Value value, FileTensor::Origin origin = FileTensor::Origin::kResult);
  void add_weight(const file::Tensor& tensor, FileTensor::Origin origin = FileTensor::Origin::kWeight);
  void import_node(const file::Node& node);
  /// The outputs of a subgraph or function, given its inputs.
  [[nodiscard]] std::vector<Value> import_body(Scope inner, std::span<const Value> arguments);
  /// Throws BadInput if nothing has that name. The empty name is a value of kind kNone.
  [[nodiscard]] Value value(const std::string& name) const;

  /// For translators whose results are not plain tensors: the node's output `index`.
  void set_result(int index, Value value);
  void add_macs(double macs) { macs_ += macs; }
  [[nodiscard]] double macs() const { return macs_ + builder_.macs(); }

  /// Records something that makes the answer incomplete.
  void report(const file::Node& node, std::string code, const std::string& cause, std::string fix);
  /// For a node that we do not compute: what it reads leaves the graph, so that the work before it still counts.
  void cut_before(const file::Node& node);
  /// The name by which `--assume` fixes the open length of the node's output.
  [[nodiscard]] std::string length_name(const file::Node& node) const;
  [[nodiscard]] std::int64_t skipped_nodes() const { return skipped_; }

  /// What was imported, as the file has it. The session is then spent.
  [[nodiscard]] FileGraph take_file_graph(const std::vector<std::string>& outputs);

  /// A state to go back to, when a branch or a loop turns out not to be wanted.
  struct Mark {
    std::size_t tensors = 0;
    std::size_t outputs = 0;
    std::size_t source = 0;
    std::size_t missing = 0;
    std::size_t unknown_ops = 0;
    std::int64_t skipped = 0;
    double macs = 0;
  };
  [[nodiscard]] Mark mark() const;
  void go_back(const Mark& mark);

 private:
  void translate(const file::Node& node, const std::vector<Value>& inputs);
  void import_resolved(const file::Node& node);
  void give_up(const file::Node& node, bool follows_gap);
  [[nodiscard]] std::optional<Dims> declared_shape(const std::string& name, std::vector<std::string>& wanted);
  void bind_results(const file::Node& node, std::size_t first_new);
  void add_source(const file::Node& node, const std::vector<Value>& inputs);
  void count_step();

  const file::Model* file_;
  Model* model_;
  Symbols symbols_;
  Builder builder_;
  Quantizer quantizer_;
  Assumptions assumptions_;
  Recoder recoder_;
  Scope top_;
  Scope* scope_;
  std::vector<std::optional<Value>> results_;  ///< Of the node being translated.
  std::vector<FileTensor> records_;
  RecordedBody top_body_;
  RecordedBody* body_ = &top_body_;
  std::int64_t steps_ = 0;
  std::int64_t skipped_ = 0;
  double macs_ = 0;
};

}  // namespace hexfit
