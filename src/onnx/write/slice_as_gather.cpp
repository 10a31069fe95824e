// x[s : s + 4] has no fixed shape to a runtime, as it might pass the end. Gather(x, s + [0, 1, 2, 3]) has.
#include <algorithm>

#include "base/ranges.h"
#include "onnx/write/flatten_steps.h"

namespace hexfit {
namespace {

/// An element of a tensor, plus a number. Without a tensor it is that number.
struct Bound {
  std::string tensor;
  std::int64_t index = 0;
  std::int64_t offset = 0;
};

/// 0 unless it is a tensor of wide integers.
std::int64_t integer_count(Draft& draft, const std::string& name) {
  const Port* port = draft.port(name);
  return port != nullptr && (port->type == DType::kInt64 || port->type == DType::kInt32) ? port->shape.product() : 0;
}

/// Goes back one node, if that only moves integers or adds a constant to them.
bool trace_back(Draft& draft, const file::Node& node, Bound& bound) {
  constexpr auto kKeepOrder = std::to_array<std::string_view>({"Unsqueeze", "Squeeze", "Reshape", "Identity", "Cast"});
  if (!node.domain.empty() || node.inputs.empty() || integer_count(draft, node.inputs[0]) == 0) return false;
  if (contains(kKeepOrder, node.op_type)) {
    bound.tensor = node.inputs[0];
    return true;
  }
  if (draft.port(bound.tensor)->shape.size() > 1) return false;
  if (node.op_type == "Concat") {
    for (const std::string& part : node.inputs) {
      bound.tensor = part;
      if (bound.index < integer_count(draft, part)) break;
      bound.index -= integer_count(draft, part);
    }
    return true;
  }
  if ((node.op_type != "Add" && node.op_type != "Sub") || node.inputs.size() != 2) return false;
  const int side = node.op_type == "Add" && draft.integers(node.inputs[0]) ? 0 : 1;
  const std::optional<Attributes::Ints> added = draft.integers(node.inputs[side]);
  if (!added || added->empty()) return false;
  const std::int64_t amount = (*added)[added->size() > 1 ? bound.index : 0];
  if (amount < -kMaxElements || amount > kMaxElements) return false;
  bound.offset += node.op_type == "Add" ? amount : -amount;
  bound.tensor = node.inputs[1 - side];
  if (integer_count(draft, bound.tensor) == 1) bound.index = 0;
  return true;
}

Bound traced_bound(Draft& draft, const std::string& name, std::int64_t index) {
  Bound bound{name, index};
  while (integer_count(draft, bound.tensor) > bound.index) {
    if (const std::optional<Attributes::Ints> known = draft.integers(bound.tensor))
      return {.offset = bound.offset + std::clamp((*known)[bound.index], -kMaxElements, kMaxElements)};
    const file::Node* node = draft.producer(bound.tensor);
    if (node == nullptr || !trace_back(draft, *node, bound)) break;
  }
  return bound;
}

struct SlicedAxis {
  std::int64_t axis = 0;
  std::int64_t step = 1;
  Bound start;
  Bound end;

  [[nodiscard]] bool is_computed() const { return !start.tensor.empty(); }
};

/// Nothing unless the length on each axis is fixed.
std::optional<std::vector<SlicedAxis>> sliced_axes(Draft& draft, const file::Node& node, const Dims& shape) {
  const std::int64_t count = integer_count(draft, node.inputs[1]);
  if (count > shape.size()) return std::nullopt;
  const auto operand = [&](std::size_t i, const Attributes::Ints& otherwise) {
    return i < node.inputs.size() && !node.inputs[i].empty() ? draft.integers(node.inputs[i]) : otherwise;
  };
  const std::optional<Attributes::Ints> axes = operand(3, to_ints(axis_range(0, static_cast<int>(count))));
  const std::optional<Attributes::Ints> steps = operand(4, Attributes::Ints(count, 1));
  if (!axes || !steps || std::ssize(*axes) != count || std::ssize(*steps) != count) return std::nullopt;
  std::vector<SlicedAxis> sliced;
  for (std::int64_t i = 0; i < count; ++i) {
    const SlicedAxis one{(*axes)[i] < 0 ? (*axes)[i] + shape.size() : (*axes)[i], (*steps)[i],
                         traced_bound(draft, node.inputs[1], i), traced_bound(draft, node.inputs[2], i)};
    const std::int64_t span = one.end.offset - one.start.offset;
    if (one.start.tensor != one.end.tensor || one.start.index != one.end.index || one.axis < 0 ||
        one.axis >= shape.size() || one.step < 1 || one.step > kMaxElements ||
        (one.is_computed() && (span < 1 || span > shape[static_cast<int>(one.axis)])))
      return std::nullopt;
    sliced.push_back(one);
  }
  return sliced;
}

std::string take_along(Draft& draft, const std::string& x, const SlicedAxis& one, const std::string& output) {
  const auto listed = [&](std::int64_t value) { return draft.constant({1}, {value}); };
  if (!one.is_computed()) {
    return draft.add("Slice", {x, listed(one.start.offset), listed(one.end.offset), listed(one.axis), listed(one.step)},
                     {}, output);
  }
  const Port& port = *draft.port(one.start.tensor);
  std::string start = port.shape.size() == 1 ? port.name : draft.add("Reshape", {port.name, listed(-1)});
  if (port.shape.product() > 1) start = draft.add("Gather", {start, listed(one.start.index)});
  Attributes::Ints offsets;
  for (std::int64_t at = one.start.offset; at < one.end.offset; at += one.step) offsets.push_back(at);
  const std::string indices = draft.add("Add", {start, draft.constant({std::ssize(offsets)}, offsets, port.type)});
  return draft.add("Gather", {x, indices}, {{"axis", one.axis}}, output);
}

}  // namespace

bool slice_as_gather(Draft& draft, const file::Node& node) {
  if (node.op_type != "Slice" || node.inputs.size() < 3 || draft.integers(node.inputs[1])) return false;
  const Port* whole = draft.port(node.inputs[0]);
  if (whole == nullptr || integer_count(draft, node.inputs[2]) == 0) return false;
  const std::optional<std::vector<SlicedAxis>> axes = sliced_axes(draft, node, whole->shape);
  if (!axes || std::ranges::none_of(*axes, &SlicedAxis::is_computed)) return false;
  std::string x = node.inputs[0];
  for (const SlicedAxis& one : *axes) x = take_along(draft, x, one, &one == &axes->back() ? node.outputs[0] : "");
  return true;
}

}  // namespace hexfit
