#include "ir/ops/primitive.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace hexfit::ops {

Primitive::Primitive(Definition definition, int least_inputs, int most_inputs) : Operator(std::move(definition)) {
  require(input_count() >= least_inputs, "it has too few inputs");
  require(input_count() <= most_inputs, "it has too many inputs");
}

void Primitive::reject(std::string_view cause) const {
  constexpr int kShown = 6;
  std::string shapes;
  for (int i = 0; i < std::min(input_count(), kShown); ++i) shapes += (i == 0 ? " of " : ", ") + to_string(input(i));
  throw BadInput(fmt::format("{}{}{}: {}", kind(), shapes, input_count() > kShown ? ", ..." : "", cause));
}

void Primitive::reject_value(std::string_view name) const {
  reject(fmt::format("its {} cannot be \"{}\"", name, printable(attributes().text(name))));
}

void Primitive::require_countable(std::int64_t elements, std::int64_t each) const {
  constexpr std::int64_t kMostOperations = std::int64_t{1} << 56;
  require(each == 0 || elements <= kMostOperations / each, "its work is past the limit of 2^56 operations");
}

std::int64_t Primitive::bounded(std::string_view name, std::int64_t otherwise, std::int64_t least) const {
  return per_axis(name, 1, otherwise, least)[0];
}

Dims Primitive::per_axis(std::string_view name, int count, std::int64_t otherwise, std::int64_t least) const {
  const Attributes::Ints values = attributes().ints(name, Attributes::Ints(count, otherwise));
  if (values.size() != count) reject(fmt::format("\"{}\" needs {} values, and has {}", name, count, values.size()));
  for (const std::int64_t value : values) {
    if (value < least || value > kMaxElements) {
      reject(fmt::format("\"{}\" must be from {} to 2^40, and is {}", name, least, value));
    }
  }
  return Dims(values);
}

Dims Primitive::shape_attribute(std::string_view name) const {
  if (!attributes().has(name)) reject(fmt::format("it needs the attribute \"{}\"", name));
  const Dims shape(attributes().ints(name));
  checked_elements(shape);
  return shape;
}

int Primitive::axis_attribute() const {
  const std::int64_t axis = attributes().integer("axis", 0);
  if (axis < 0 || axis >= input(0).size()) reject(fmt::format("it has no axis {}", axis));
  return static_cast<int>(axis);
}

Dims Primitive::axes_attribute() const {
  const Dims axes(attributes().ints("axes"));
  std::int64_t previous = -1;
  for (const std::int64_t axis : axes) {
    if (axis < 0 || axis >= input(0).size()) reject(fmt::format("it has no axis {}", axis));
    require(axis > previous, "its axes must ascend, each named once");
    previous = axis;
  }
  return axes;
}

int Primitive::choice(std::string_view name, std::initializer_list<std::string_view> options) const {
  const std::string value = attributes().text(name, *options.begin());
  const auto* found = std::ranges::find(options, value);
  if (found == options.end()) reject_value(name);
  return static_cast<int>(found - options.begin());
}

Dims Primitive::broadcast(const Dims& a, const Dims& b) const {
  const std::optional<Dims> result = broadcast_shape(a, b);
  require(result.has_value(), "the shapes do not broadcast");
  return *result;
}

std::int64_t Primitive::checked_index(double value, std::int64_t size) const {
  const auto limit = static_cast<double>(size);
  if (!(value >= -limit && value < limit)) {
    reject(fmt::format("the index {} is out of range for an axis of {}", value, size));
  }
  const auto index = static_cast<std::int64_t>(value);
  return index < 0 ? index + size : index;
}

bool broadcasts_to(const Dims& from, const Dims& to) {
  if (from.size() > to.size()) return false;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis + to.size() - from.size()]) return false;
  }
  return true;
}

AxisRoles image_roles(int rank) { return {1, rank > 3 ? rank - 2 : rank - 1, rank - 1}; }

AxisRoles token_roles(const Dims& shape, int channel) {
  int largest = -1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis != channel && (largest < 0 || shape[axis] >= shape[largest])) largest = axis;
  }
  return {channel, largest, largest};
}

AxisRoles matrix_roles(const Dims& shape, const Dims& left, const AxisRoles& left_roles) {
  if (left_roles.channel != left.size() - 1 || left_roles.width < 0) return token_roles(shape, shape.size() - 1);
  return shifted(left_roles, shape.size() - left.size());
}

AxisRoles shifted(AxisRoles roles, int count) {
  for (int* axis : {&roles.channel, &roles.height, &roles.width}) {
    if (*axis >= 0) *axis += count;
  }
  return roles;
}

}  // namespace hexfit::ops
