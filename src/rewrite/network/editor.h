// One pass of a rule over a network, and the nodes that a rule may build.
#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// That two values are equal whatever the tensors from which both are computed.
struct Claim {
  Value before = nullptr;
  Value after = nullptr;
  int site = 0;  ///< Replacements at nodes before this one in the order count as made.
};

struct Edits {
  std::shared_ptr<const std::deque<Node>> old_nodes;
  std::deque<Node> new_nodes;
  std::unordered_map<Value, Value> replacements;
  std::vector<Claim> claims;
};

class Editor;

/// Gives a value that equals `value`, in its shape and type, or null to leave it. It is called for each result of each
/// node, in running order. It may build on any earlier value, but not on `value` itself.
using Rule = std::function<Value(Editor& edit, Value value)>;

/// Whether a rule is also called for the results of opaque nodes, where their own shapes are known.
enum class Reach : std::uint8_t { kPlainNodes, kOpaqueNodesToo };

/// `network` itself, with the same `sites`, if the rule never matches.
[[nodiscard]] Network apply_rule(const Network& network, const Rule& rule, Reach reach = Reach::kPlainNodes);

/// For a rewrite that counts its matches in another way than its passes do.
[[nodiscard]] inline Network with_sites(Network network, int sites) {
  network.sites = sites;
  return network;
}

/// For a pass that only tidies up after another.
[[nodiscard]] inline Network apply_uncounted(const Network& network, const Rule& rule) {
  return with_sites(apply_rule(network, rule), network.sites);
}

/// Nodes that only move data return their operand where they would change nothing, and otherwise keep its rounding. A
/// quantised weight is moved before it is dequantised. Other nodes are rounded as the value being replaced is.
class Editor {
 public:
  explicit Editor(const Network& network);

  [[nodiscard]] const Network& network() const { return result_; }
  /// What has replaced a value so far in this pass, or the value itself.
  [[nodiscard]] Value current(Value value) const;
  /// New nodes are named after this one's, in place of the one being replaced.
  void name_after(Value value) { stem_ = value->node->name; }
  /// Raises the opset if it must and can, and says whether it is now at least this.
  [[nodiscard]] bool require_opset(int opset);

  Value constant(const Dims& shape, DType type, std::vector<double> values);
  Value scalar(double value, DType type) { return constant({}, type, {value}); }
  /// A quantised weight with these codes.
  Value dequantized(const Dims& shape, std::vector<double> codes, const Rounding& rounding, DType type);
  Value indices(const std::vector<std::int64_t>& values);

  /// The result has the first operand's type unless one is given. `type` may have one of the file's domains in front.
  Value op(std::string_view type, std::vector<Value> inputs, const Dims& shape, const NewAttributes& attributes = {},
           std::optional<DType> result = {});
  /// With NumPy's broadcasting.
  Value binary(std::string_view type, Value a, Value b);
  Value binary(std::string_view type, Value a, double b) { return binary(type, a, scalar(b, a->type)); }
  Value unary(std::string_view type, Value x, const NewAttributes& attributes = {}) {
    return op(type, {x}, x->shape, attributes);
  }
  /// Equal, Less and the like, which give booleans.
  Value compare(std::string_view type, Value a, Value b);
  Value where(Value condition, Value chosen, Value otherwise);
  /// Of operands of rank 2 or more.
  Value matmul(Value a, Value b);
  /// ReduceSum and the like. The axes stay, with extent 1.
  Value reduce(std::string_view type, Value x, const Dims& axes);
  Value cast(Value x, DType type);
  /// The node of `model`, with its name and rounding, on other operands.
  Value like(Value model, std::vector<Value> inputs, const Dims& shape, const NewAttributes& changed = {});
  Value like(Value model, std::vector<Value> inputs, const Dims& shape, const RoundingPtr& rounding);
  /// All the results of a copy of this node, which lacks these attributes.
  std::vector<Value> without_attributes(const Node& node, const std::vector<std::string>& names);
  /// The steps that follow stay float, up to the rule's result.
  void stop_rounding() { rounding_ = nullptr; }
  /// Changes the rounding of a result that was just computed; adds a pair of Q and DQ to any other.
  Value rounded(Value x, const RoundingPtr& rounding);

  Value reshape(Value x, const Dims& shape);
  Value transpose(Value x, const Dims& perm);
  Value slice(Value x, int axis, std::int64_t start, std::int64_t stop);
  /// Takes every `steps[axis]`th element of the box, or each if there are no steps. Steps need opset 10.
  Value slice(Value x, const Box& box, const Dims& steps = {});
  Value gather(Value x, int axis, Value indices);
  Value expand(Value x, const Dims& shape);
  Value concat(const std::vector<Value>& parts, int axis);
  /// With zeros, by these counts on each axis.
  Value pad(Value x, const Dims& before, const Dims& after);
  /// Any other operator that only moves the elements of `x`.
  Value move(std::string_view type, Value x, const Dims& shape, const NewAttributes& attributes);

  /// For the check, in place of the claim that the rule's result equals the value that it replaces.
  void claim(Value before, Value after);

  /// Gives the network another input of the same name. `value` is its old input; the rule returns that, computed from
  /// the new one.
  Value change_input(Value value, const IoChange& change);
  /// Changes the output that `value` is. `result` may give a quicker way to the changed value.
  void change_output(Value value, const IoChange& change, Value result = nullptr);

 private:
  friend Network apply_rule(const Network& network, const Rule& rule, Reach reach);

  Tensor& add(std::shared_ptr<const Operation> op, std::string name, std::vector<Value> inputs, const Dims& shape,
              DType type);
  [[nodiscard]] Tensor* own(Value value);
  [[nodiscard]] Value moved_codes(Value weight, const std::function<Value(Value)>& move, int new_axis,
                                  const std::function<Value(Value)>& move_scales = std::identity());
  [[nodiscard]] Value changed(Value value, const IoChange& change);
  void record_change(const IoChange& change);
  void visit(Value value, const Rule& rule);
  [[nodiscard]] Network finish() &&;

  Network result_;
  std::shared_ptr<Edits> edits_;
  Value site_ = nullptr;
  RoundingPtr rounding_;  ///< Of new nodes.
  std::string stem_;
  bool claimed_ = false;
  std::set<int> refused_opsets_;
};

}  // namespace hexfit::rewrite
