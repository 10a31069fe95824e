// Adds tensors to a graph. Import, the passes and tests all build through it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/ops/program.h"

namespace hexfit {

[[nodiscard]] ConstantPtr make_constant(Patch values);
/// A weight whose data does not exist; `load` throws BadInput with this cause.
[[nodiscard]] ConstantPtr absent_constant(std::string cause);

/// Adding a tensor may move the others: hold ids, not references.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(&graph) {}

  /// New tensors belong to this layer, and are named after `stem`.
  void set_layer(std::string_view layer, std::string_view stem);
  /// The same, with the layer and the name of a tensor. They are looked up only if a tensor is added.
  void set_layer_of(TensorId model) { model_ = model; }
  const Tensor& operator[](TensorId id) const { return (*graph_)[id]; }
  [[nodiscard]] Dims shape(TensorId id) const { return (*graph_)[id].shape; }
  [[nodiscard]] DType type(TensorId id) const { return (*graph_)[id].type; }
  [[nodiscard]] Graph& graph() const { return *graph_; }

  TensorId input(std::string name, const Dims& shape, DType type);
  TensorId weight(std::string name, const Dims& shape, DType type, ConstantPtr constant);
  TensorId literal(const Dims& shape, DType type, std::vector<double> values);
  TensorId scalar(double value, DType type) { return literal({}, type, {value}); }
  TensorId integer(std::int64_t value, DType type = DType::kInt64) { return scalar(static_cast<double>(value), type); }

  /// The result has the first input's type unless one is given. If every input is a weight, so is the result: its
  /// values are worked out only when loaded. An empty result is a weight too.
  TensorId apply(std::string_view kind, Attributes attributes, std::vector<TensorId> inputs,
                 std::optional<DType> type = std::nullopt);
  /// Known operands of one element become constants of the program.
  TensorId elementwise(const Program& program, std::vector<TensorId> inputs, std::optional<DType> type = std::nullopt);
  /// One scalar function, as in `call("Add", {a, b})`.
  TensorId call(std::string_view function, std::vector<TensorId> inputs, std::optional<DType> type = std::nullopt);

  /// `x` times a number, held as `type`; `x` itself for 1.
  TensorId scaled(TensorId x, double factor, DType type);

  /// These return `x` itself where they would change nothing.
  TensorId reshape(TensorId x, const Dims& shape);
  TensorId transpose(TensorId x, const Dims& perm);
  TensorId slice(TensorId x, int axis, std::int64_t first, std::int64_t last);
  TensorId expand(TensorId x, const Dims& shape);
  TensorId cast(TensorId x, DType type);
  /// Empty parts are left out.
  TensorId concat(const std::vector<TensorId>& parts, int axis);
  TensorId matmul(TensorId a, TensorId b, bool transpose_b = false);
  TensorId reduce(std::string_view function, TensorId x, const Dims& axes);

  /// The values of a weight that is available and small (as are shapes, axes and scales); otherwise null.
  [[nodiscard]] std::shared_ptr<const Patch> known(TensorId id) const;
  /// The multiply-accumulates of every operator applied so far, those on weights alone included.
  [[nodiscard]] double macs() const { return macs_; }

 private:
  /// Call it before reading `layer_`.
  void look_up_model();
  [[nodiscard]] std::string fresh_name();

  Graph* graph_;
  std::optional<TensorId> model_;
  std::string layer_;
  std::string stem_;
  int serial_ = 0;
  double macs_ = 0;
  mutable double folded_ = 0;  ///< The work that `known` has done.
};

}  // namespace hexfit
