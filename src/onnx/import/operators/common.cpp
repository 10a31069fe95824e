#include "onnx/import/operators/common.h"

#include <fmt/format.h>

#include "base/ranges.h"

namespace hexfit {

void expect(bool condition, std::string_view cause) {
  if (!condition) throw BadInput(std::string(cause));
}

Attributes::Ints checked_magnitudes(Attributes::Ints values, std::string_view what) {
  constexpr std::int64_t kMost = std::int64_t{1} << 22;
  for (const std::int64_t value : values) {
    if (value < -kMost || value > kMost) throw BadInput(fmt::format("{} is out of range for its {}", value, what));
  }
  return values;
}

void require_distinct(const Attributes::Ints& axes, int rank) {
  expect(sorted_axes(axes, rank).size() == std::ssize(axes), "it lists an axis twice");
}

Dims sorted_axes(const Attributes::Ints& axes, int rank) {
  Dims given;
  for (const std::int64_t axis : axes) given.push_back(checked_axis(axis, rank));
  Dims result;
  for (int axis = 0; axis < rank; ++axis) {
    if (contains(given, axis)) result.push_back(axis);
  }
  return result;
}

Dims without_axes(const Dims& shape, const Dims& axes) {
  Dims result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!contains(axes, axis)) result.push_back(shape[axis]);
  }
  return result;
}

Dims with_unit_axes(const Dims& shape, const Dims& axes) {
  Dims result;
  int next = 0;
  for (int axis = 0; axis < shape.size() + axes.size(); ++axis) {
    result.push_back(contains(axes, axis) ? 1 : shape[next++]);
  }
  return result;
}

TensorId per_channel(Builder& b, TensorId values, int rank) {
  return b.reshape(values, joined({b.shape(values).product()}, Dims::filled(rank - 2, 1)));
}

TensorId int_literal(Builder& b, const Dims& shape, const Attributes::Ints& values) {
  return b.literal(shape, DType::kInt64, {values.begin(), values.end()});
}

TensorId stack(Builder& b, std::vector<TensorId> parts, std::int64_t axis) {
  expect(!parts.empty(), "there is nothing to stack");
  int place = 0;
  for (TensorId& part : parts) {
    place = checked_axis(axis, b.shape(part).size() + 1);
    part = b.reshape(part, with_unit_axes(b.shape(part), {place}));
  }
  return b.concat(parts, place);
}

TensorId element_of(Builder& b, TensorId x, int axis, std::int64_t at) {
  const Dims shape = without_axes(b.shape(x), {axis});
  return b.reshape(b.slice(x, axis, at, at + 1), shape);
}

std::optional<TensorId> optional_input(const NodeContext& node, int index) {
  return node.has_input(index) ? std::optional(node.input(index)) : std::nullopt;
}

TensorId plus_input(const NodeContext& node, TensorId x, int index) {
  return node.has_input(index) ? node.builder().call("Add", {x, node.input(index)}) : x;
}

void refuse_if(bool present, std::string_view feature) {
  if (present) throw Unsupported(fmt::format("it uses {}, which hexfit does not model", feature));
}

/// A scale of 0 stands for the usual one.
Attributes attention_settings(const NodeContext& node) {
  Attributes settings;
  if (node.real("scale", 0) != 0) settings.set_real("scale", node.real("scale", 0));
  if (node.real("softcap", 0) > 0) settings.set_real("softcap", node.real("softcap", 0));
  return settings;
}

}  // namespace hexfit
