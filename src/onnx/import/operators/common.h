// Steps that several families of translators share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "onnx/import/node_context.h"

namespace hexfit {

/// Throws BadInput with this cause unless the condition holds.
void expect(bool condition, std::string_view cause);

/// Throws BadInput if a value is so large that sums and products with it could overflow.
Attributes::Ints checked_magnitudes(Attributes::Ints values, std::string_view what);

/// For axes that each come with values of their own.
void require_distinct(const Attributes::Ints& axes, int rank);
/// Counted from the front, ascending, each once.
[[nodiscard]] Dims sorted_axes(const Attributes::Ints& axes, int rank);
[[nodiscard]] Dims without_axes(const Dims& shape, const Dims& axes);
/// `axes` are ascending places in the result.
[[nodiscard]] Dims with_unit_axes(const Dims& shape, const Dims& axes);

/// One value for each channel, shaped to broadcast along axis 1 of a tensor of this rank.
TensorId per_channel(Builder& b, TensorId values, int rank);
TensorId int_literal(Builder& b, const Dims& shape, const Attributes::Ints& values);
/// A weight whose element at each point is `formula(point)`, worked out in row-major order, and only when its values
/// are asked for. The formula may have a state: each load starts from a copy.
TensorId tabulated(Builder& b, const Dims& shape, DType type, std::function<double(const Dims&)> formula);
/// The coordinates along one axis of `shape`, with extent 1 on the others.
TensorId coordinates(Builder& b, const Dims& shape, int axis);
TensorId zeros(Builder& b, const Dims& shape, DType type);
/// 0 to `count - 1`, as a weight.
TensorId iota(Builder& b, std::int64_t count);
/// The parts, along a new axis.
TensorId stack(Builder& b, std::vector<TensorId> parts, std::int64_t axis);
/// Element `at` along an axis, without that axis.
TensorId element_of(Builder& b, TensorId x, int axis, std::int64_t at);

/// NumPy's matmul, where an operand may be a vector.
TensorId numpy_matmul(Builder& b, TensorId left, TensorId right, bool transpose_right = false);
/// ONNX's Gemm, with the node's attributes.
TensorId gemm(NodeContext& node, TensorId left, TensorId right, std::optional<TensorId> addend);
/// ONNX's Conv, with the node's attributes.
TensorId convolve(NodeContext& node, TensorId x, TensorId weights, std::optional<TensorId> bias);
/// A pooling of `x`, with the node's attributes.
TensorId pool(NodeContext& node, std::string_view function, TensorId x);
/// A softmax or log_softmax over the node's axis, as this opset reads it.
TensorId softmax_of(NodeContext& node, TensorId x, const char* function, int opset);
/// An elementwise ONNX operator, with the node's attributes.
TensorId activation(NodeContext& node, std::string_view op_type, TensorId x);

[[nodiscard]] std::optional<TensorId> optional_input(const NodeContext& node, int index);
/// `x` plus an input that may be left out, such as a bias.
TensorId plus_input(const NodeContext& node, TensorId x, int index);

/// The type of packed codes. Throws Unsupported unless the width is 2, 4 or 8.
[[nodiscard]] DType code_type(std::int64_t width);
/// The codes of a weight whose bytes hold several each, lowest bits first. Each run of the last axis starts a byte.
TensorId unpacked(Builder& b, TensorId packed, const Dims& shape, DType codes);

/// Throws Unsupported if the node has this feature.
void refuse_if(bool present, std::string_view feature);
/// The scale and the soft cap of one of ONNX Runtime's attentions.
[[nodiscard]] Attributes attention_settings(const NodeContext& node);

}  // namespace hexfit
