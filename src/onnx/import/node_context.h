// What a translator sees of one ONNX node, and how it hands back the result. It records what the translator reads, so
// that nothing which the file says is dropped in silence: see unread.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "ir/builder.h"
#include "ir/model.h"

namespace hexfit {

namespace file {
struct Graph;
struct Node;
}  // namespace file
class Session;
struct Value;

/// A valid node that we cannot size or price. The answer is then incomplete, where plain BadInput refuses the file.
/// The importer puts the node's name in front of either message.
class Unsupported : public BadInput {
 public:
  using BadInput::BadInput;
};

/// Counts a negative axis from the end. Throws BadInput if it is out of range.
[[nodiscard]] int checked_axis(std::int64_t axis, int rank);

class NodeContext {
 public:
  using Ints = Attributes::Ints;
  using Reals = Attributes::Reals;

  NodeContext(Session& session, const file::Node& node, int opset, std::vector<std::optional<TensorId>> inputs);

  [[nodiscard]] Builder& builder() const;
  [[nodiscard]] const std::string& op_type() const;
  [[nodiscard]] const std::string& name() const;
  /// The version of this node's domain that the file imports.
  [[nodiscard]] int opset() const { return opset_; }

  /// An attribute holds integers, reals or strings; a list of strings is one text, joined with commas.
  [[nodiscard]] bool has(std::string_view name) const { return read(name).has(name); }
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t otherwise) const {
    return read(name).integer(name, otherwise);
  }
  /// Throws Unsupported unless it is 0 or 1: runtimes take other numbers for true in one operator, and false in
  /// another.
  [[nodiscard]] bool flag(std::string_view name) const;
  /// Throws BadInput if the attribute is absent.
  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  [[nodiscard]] double real(std::string_view name, double otherwise) const { return read(name).real(name, otherwise); }
  [[nodiscard]] std::string text(std::string_view name, std::string_view otherwise = {}) const {
    return read(name).text(name, otherwise);
  }
  [[nodiscard]] Ints ints(std::string_view name, Ints otherwise = {}) const {
    return read(name).ints(name, std::move(otherwise));
  }
  [[nodiscard]] Reals reals(std::string_view name, Reals otherwise = {}) const {
    return read(name).reals(name, std::move(otherwise));
  }
  /// Those of these attributes that the node has.
  [[nodiscard]] Attributes attributes(std::initializer_list<std::string_view> names) const;
  /// An attribute that holds a subgraph. Throws BadInput if it is absent.
  [[nodiscard]] const file::Graph& graph(std::string_view name) const;
  /// A string that must be one of `options`, of which the first is the default.
  [[nodiscard]] std::string choice(std::string_view name, std::initializer_list<std::string_view> options) const;
  /// An attribute that holds a tensor, as a weight.
  [[nodiscard]] std::optional<TensorId> tensor(std::string_view name) const;
  /// An attribute that holds one of ONNX's element type numbers.
  [[nodiscard]] std::optional<DType> dtype(std::string_view name) const;

  [[nodiscard]] int input_count() const { return static_cast<int>(inputs_.size()); }
  /// False for an optional input that is left out.
  [[nodiscard]] bool has_input(int index) const { return index < input_count() && inputs_[index].has_value(); }
  /// Throws BadInput if it is left out.
  [[nodiscard]] TensorId input(int index) const;
  /// An input that need not be a tensor.
  [[nodiscard]] Value value(int index) const;
  /// The first `count` inputs, of which those from `required` on may be left out.
  [[nodiscard]] std::vector<TensorId> inputs(int required, int count = 0) const;
  [[nodiscard]] Dims shape(int index) const { return builder().shape(input(index)); }
  /// The same, and throws BadInput unless the rank is within these bounds.
  [[nodiscard]] Dims shape(int index, int least_rank, int most_rank = kMaxRank) const;
  [[nodiscard]] int rank(int index) const { return shape(index).size(); }
  [[nodiscard]] DType type(int index) const { return builder().type(input(index)); }

  [[nodiscard]] bool is_known(int index) const { return has_input(index) && builder().known(input(index)); }
  /// Throws BadInput unless the input has exactly one element.
  void require_one_value(int index) const;
  /// Nothing if the values of an input are known before the run; otherwise what `known_reals` would throw.
  [[nodiscard]] std::optional<Unsupported> why_unknown(int index) const;
  /// The values of an input that must be known before the run. These throw Unsupported if it depends on the data.
  [[nodiscard]] Reals known_reals(int index) const;
  [[nodiscard]] Ints known_ints(int index) const;
  [[nodiscard]] double known_real(int index) const;
  [[nodiscard]] std::int64_t known_int(int index) const;
  /// For what was an attribute in old opsets and is an input in new ones; nothing if there is neither.
  [[nodiscard]] std::optional<Ints> ints_from(std::string_view attribute, int index) const;

  [[nodiscard]] int output_count() const;
  [[nodiscard]] bool wants_output(int index) const;
  /// Does nothing for an output that is not wanted.
  void set_output(int index, TensorId tensor);
  /// Sets the first output to one of our operators, as `Builder::apply` makes it.
  void emit(std::string_view kind, Attributes attributes, std::vector<TensorId> inputs, std::optional<DType> type = {});
  [[nodiscard]] const std::vector<std::optional<TensorId>>& outputs() const { return outputs_; }

  /// A length that only the data decides: the one given with `--assume`, else `bound`, which makes the answer
  /// incomplete. With neither it throws Unsupported. `what` is a noun phrase: "the number of boxes kept".
  [[nodiscard]] std::int64_t data_dependent_length(std::string_view what, std::optional<std::int64_t> bound) const;

  /// An assumption, in one sentence, that the answer prints once.
  void note(std::string sentence) const;
  /// Kept once for each code.
  void warn(std::string code, std::string message, std::string fix) const;
  /// Corrects the count of multiply-accumulates, which is otherwise that of the operators applied.
  void add_macs(double macs) const;

  /// For what cannot change the result of this node, as its other attributes and its inputs are.
  void ignore(std::initializer_list<std::string_view> names) const;
  void ignore_input(int index) const;
  [[nodiscard]] bool has_read(std::string_view name) const { return contains(read_attributes_, name); }
  [[nodiscard]] bool has_read_input(int index) const { return read_inputs_[index]; }

  [[nodiscard]] const file::Node& node() const { return *node_; }
  [[nodiscard]] Session& session() const { return *session_; }

 private:
  /// Records the name, and gives all the attributes.
  const Attributes& read(std::string_view name) const;

  Session* session_;
  const file::Node* node_;
  int opset_;
  std::vector<std::optional<TensorId>> inputs_;
  std::vector<std::optional<TensorId>> outputs_;
  mutable std::vector<std::string_view> read_attributes_;  ///< Of those that the node has.
  mutable std::vector<bool> read_inputs_;
};

}  // namespace hexfit
