// Questions about the structure of a graph, for the rules that recognise patterns.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "passes/rewriter.h"

namespace hexfit {

/// An argument of a scalar function: a tensor, a known number, or a tensor that holds one known number.
struct ScalarArgument {
  std::optional<TensorId> tensor;
  std::optional<double> number;
};

/// An elementwise tensor whose program is one function of its inputs and of constants.
struct ScalarCall {
  std::string_view function;  ///< Empty for any other tensor.
  std::vector<ScalarArgument> arguments;
};

[[nodiscard]] ScalarCall as_call(const Rewriter& graph, TensorId id);

struct TensorPair {
  TensorId first{};
  TensorId second{};
};
/// The operands, if it is this function of two tensors.
[[nodiscard]] std::optional<TensorPair> as_binary(const Rewriter& graph, TensorId id, std::string_view function);
/// The pair and its reverse, or nothing.
[[nodiscard]] std::vector<TensorPair> either_order(std::optional<TensorPair> pair);
/// The operand, if it is this function of one tensor.
[[nodiscard]] std::optional<TensorId> as_unary(const Rewriter& graph, TensorId id, std::string_view function);

struct WithNumber {
  TensorId tensor{};
  double number = 0;
};
/// A tensor of the result's shape and a number: in either order for "Add" and "Mul", else the number second.
[[nodiscard]] std::optional<WithNumber> with_number(const Rewriter& graph, TensorId id, std::string_view function);
/// A tensor of reals times a number, or divided by one.
[[nodiscard]] std::optional<WithNumber> as_scaled(const Rewriter& graph, TensorId id);

/// `x` broadcasts to `from`; the result broadcasts to `to`, a reshape of `from`, and is expanded no more than it must.
[[nodiscard]] TensorId reshape_broadcast(Rewriter& graph, TensorId x, const Dims& from, const Dims& to);

/// `fused`, unless it leaves out a rounding on the way to `id`, which it is to replace.
[[nodiscard]] Replacement if_no_rounding_is_lost(const Rewriter& graph, TensorId id, Replacement fused);

/// Back through casts between float types of 16 bits or more.
[[nodiscard]] TensorId before_casts(const Rewriter& graph, TensorId id);
/// Back through reshapes.
[[nodiscard]] TensorId before_reshapes(const Rewriter& graph, TensorId id);

[[nodiscard]] Dims dims_attribute(const Rewriter& graph, TensorId id, std::string_view name);

}  // namespace hexfit
