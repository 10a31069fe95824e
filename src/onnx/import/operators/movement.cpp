// Operators that rearrange a tensor in a way known before the run.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

using Ints = NodeContext::Ints;

Ints required_ints(const NodeContext& node, std::string_view attribute, int index) {
  std::optional<Ints> values = node.ints_from(attribute, index);
  if (!values) throw BadInput(fmt::format("it lacks its {}", attribute));
  return std::move(*values);
}

void reshape(NodeContext& node) {
  const Dims from = node.shape(0);
  const Ints asked = required_ints(node, "shape", 1);
  Dims to(asked);
  const bool copies_zeros = !node.flag("allowzero");
  std::optional<int> inferred;
  for (int axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0 && copies_zeros && axis < from.size()) to[axis] = from[axis];
    if (to[axis] != -1 || inferred) continue;
    inferred = axis;
    to[axis] = 1;
  }
  const std::int64_t rest = checked_elements(to);
  if (inferred && rest > 0) to[*inferred] = from.product() / rest;
  if (inferred && rest == 0) {
    // An empty tensor leaves the length open; the other axes decide it, as they would if it were not empty.
    const auto filled = [](Dims shape) {
      std::ranges::replace(shape, 0, 1);
      return shape.product();
    };
    to[*inferred] = filled(from) / filled(to);
  }
  if (to.product() != from.product()) {
    throw BadInput(
        fmt::format("a tensor of shape {} cannot take the shape [{}]", to_string(from), fmt::join(asked, ", ")));
  }
  node.set_output(0, node.builder().reshape(node.input(0), to));
}

void flatten(NodeContext& node) {
  const Dims shape = node.shape(0);
  const std::int64_t given = node.integer("axis", 1);
  const int axis = given == shape.size() ? shape.size() : checked_axis(given, shape.size());
  const Dims flat{shape.sub(0, axis).product(), shape.sub(axis).product()};
  node.set_output(0, node.builder().reshape(node.input(0), flat));
}

void squeeze(NodeContext& node) {
  const Dims shape = node.shape(0);
  Ints axes = node.ints_from("axes", 1).value_or(Ints{});
  const bool all = axes.empty();
  for (int axis = 0; all && axis < shape.size(); ++axis) {
    if (shape[axis] == 1) axes.push_back(axis);
  }
  const Dims dropped = sorted_axes(axes, shape.size());
  for (const std::int64_t axis : dropped) {
    if (shape[static_cast<int>(axis)] != 1)
      throw BadInput(fmt::format("axis {} of {} is not 1", axis, to_string(shape)));
  }
  node.set_output(0, node.builder().reshape(node.input(0), without_axes(shape, dropped)));
}

void unsqueeze(NodeContext& node) {
  const Ints given = required_ints(node, "axes", 1);
  const Dims axes = sorted_axes(given, node.rank(0) + Dims(given).size());
  expect(axes.size() == std::ssize(given), "it names an axis twice");
  node.set_output(0, node.builder().reshape(node.input(0), with_unit_axes(node.shape(0), axes)));
}

void transpose(NodeContext& node) {
  Dims perm = axis_range(0, node.rank(0));
  std::ranges::reverse(perm);
  if (node.has("perm")) perm = Dims(node.ints("perm"));
  for (std::int64_t& axis : perm) axis = checked_axis(axis, node.rank(0));
  node.set_output(0, node.builder().transpose(node.input(0), perm));
}

void concat(NodeContext& node) {
  const std::vector<TensorId> parts = node.inputs(node.input_count());
  int rank = node.rank(0);
  for (int i = 1; i < node.input_count(); ++i) rank = std::max(rank, node.rank(i));  // An empty part may have any.
  node.set_output(0, node.builder().concat(parts, checked_axis(node.integer("axis", 1), rank)));
}

void split(NodeContext& node) {
  const int axis = checked_axis(node.integer("axis", 0), node.rank(0));
  const std::int64_t length = node.shape(0)[axis];
  Ints sizes = node.ints_from("split", 1).value_or(Ints{});
  const bool even = sizes.empty();
  for (int i = 0; even && i < node.output_count(); ++i) {
    const std::int64_t share = ceil_div(length, node.output_count());
    sizes.push_back(std::clamp<std::int64_t>(length - i * share, 0, share));
  }
  expect(std::ssize(sizes) == node.output_count(), "it needs one size for each output");
  std::int64_t first = 0;
  for (int i = 0; i < node.output_count(); ++i) {
    expect(sizes[i] >= 0 && sizes[i] <= length - first, fmt::format("its parts do not add up to {}", length));
    node.set_output(i, node.builder().slice(node.input(0), axis, first, first + sizes[i]));
    first += sizes[i];
  }
  expect(first == length, fmt::format("its parts do not add up to {}", length));
}

/// All the lengths that a slice wants are asked for at once.
void require_bounds(const NodeContext& node) {
  std::string cause;
  std::string fix;
  for (int index = 1; index < node.input_count(); ++index) {
    const std::optional<Unsupported> open = node.has_input(index) ? node.why_unknown(index) : std::nullopt;
    if (!open) continue;
    if (!open->fix().starts_with("add ")) throw Unsupported(*open);
    if (cause.empty()) cause = open->what();
    if (fix.find(open->fix().substr(3)) == std::string::npos) fix += open->fix().substr(3);
  }
  if (!cause.empty()) throw Unsupported(cause, "add" + fix);
}

void slice(NodeContext& node) {
  require_bounds(node);
  const Dims from = node.shape(0);
  const Ints starts = required_ints(node, "starts", 1);
  const Ints ends = required_ints(node, "ends", 2);
  const Ints axes = node.ints_from("axes", 3).value_or(to_ints(axis_range(0, Dims(starts).size())));
  const Ints steps = node.ints_from("steps", 4).value_or(Ints(starts.size(), 1));
  expect(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
         "its starts, ends, axes and steps differ in length");
  require_distinct(axes, from.size());
  Dims to = from;
  Ints all_starts(from.size(), 0);
  Ints all_steps(from.size(), 1);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis = checked_axis(axes[i], from.size());
    const std::int64_t length = from[axis];
    const std::int64_t step = std::clamp(steps[i], -kMaxElements, kMaxElements);
    expect(step != 0, "its step is 0");
    if (length == 0) continue;
    const auto place = [&](std::int64_t at, std::int64_t least) {
      return std::clamp(at < 0 ? at + length : at, least, step > 0 ? length : length - 1);
    };
    const std::int64_t first = place(starts[i], 0);
    // Exporters write the largest integer for "to the end" in either direction, and ONNX Runtime reads it so.
    const bool open =
        ends[i] == std::numeric_limits<std::int64_t>::max() || ends[i] == std::numeric_limits<std::int32_t>::max();
    const std::int64_t last = step < 0 && open ? -1 : place(ends[i], step > 0 ? 0 : -1);
    to[axis] = ceil_div(std::max<std::int64_t>(step > 0 ? last - first : first - last, 0), std::abs(step));
    all_starts[axis] = first;
    all_steps[axis] = to[axis] > 1 ? step : 1;
  }
  Builder& b = node.builder();
  if (to.product() == 0) return node.set_output(0, b.literal(to, node.type(0), {}));
  if (to == from && all_steps == Ints(from.size(), 1)) return node.set_output(0, node.input(0));
  Attributes attributes;
  attributes.set("starts", all_starts).set("steps", all_steps).set("shape", to_ints(to));
  node.emit(kind::kSlice, attributes, {node.input(0)});
}

void crop(NodeContext& node) {
  const Dims shape = node.shape(0, 4, 4);
  const Ints border = checked_magnitudes(node.ints("border"), "border");  // Left, top, right, bottom.
  expect(border.size() == 4, "its border needs four values");
  const Ints size = checked_magnitudes(
      node.ints("scale", {shape[2] - border[1] - border[3], shape[3] - border[0] - border[2]}), "size");
  expect(size.size() == 2, "its scale needs two values");
  Attributes attributes;
  attributes.set("starts", Ints{0, 0, border[1], border[0]}).set("steps", Ints(4, 1));
  attributes.set("shape", Ints{shape[0], shape[1], size[0], size[1]});
  node.emit(kind::kSlice, attributes, {node.input(0)});
}

void expand(NodeContext& node) {
  const Dims from = node.shape(0);
  const Dims asked(node.known_ints(1));
  const std::optional<Dims> shape = broadcast_shape(from, asked);
  if (!shape) throw BadInput(fmt::format("the shapes {} and {} do not broadcast", to_string(from), to_string(asked)));
  node.set_output(0, node.builder().expand(node.input(0), *shape));
}

void tile(NodeContext& node) {
  Builder& b = node.builder();
  const Dims repeats(node.known_ints(1));
  expect(repeats.size() == node.rank(0), "it needs one count for each axis");
  TensorId x = node.input(0);
  for (int axis = repeats.size() - 1; axis >= 0; --axis) {
    if (repeats[axis] == 1) continue;
    Dims shape = b.shape(x);
    if (shape[axis] != 1) x = b.reshape(x, with_unit_axes(shape, {axis}));
    Dims copies = b.shape(x);
    copies[axis] = repeats[axis];
    checked_elements(copies);
    shape[axis] *= repeats[axis];
    x = b.reshape(b.expand(x, copies), shape);
  }
  node.set_output(0, x);
}

void pad(NodeContext& node) {
  Builder& b = node.builder();
  const int rank = node.rank(0);
  const Ints pads = checked_magnitudes(required_ints(node, node.opset() < 2 ? "paddings" : "pads", 1), "padding");
  const Ints axes = node.has_input(3) ? node.known_ints(3) : to_ints(axis_range(0, rank));
  expect(pads.size() == 2 * axes.size(), "it needs two amounts for each axis");
  const std::string mode = node.text("mode", "constant");
  if (pads == Ints(pads.size(), 0)) {
    node.ignore({"value"});
    node.ignore_input(2);
    return node.set_output(0, node.input(0));
  }
  Ints before(rank, 0);
  Ints after(rank, 0);
  require_distinct(axes, rank);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[checked_axis(axes[i], rank)] = pads[i];
    after[checked_axis(axes[i], rank)] = pads[axes.size() + i];
  }
  std::vector<TensorId> inputs{node.input(0)};
  // What is cropped is gone before the rest is wrapped or reflected.
  for (int axis = 0; axis < rank && (mode == "wrap" || mode == "reflect"); ++axis) {
    if (std::min(before[axis], after[axis]) >= 0 || std::max(before[axis], after[axis]) <= 0) continue;
    const std::int64_t first = before[axis] < 0 ? -std::exchange(before[axis], 0) : 0;
    const std::int64_t last = node.shape(0)[axis] + (after[axis] < 0 ? std::exchange(after[axis], 0) : 0);
    expect(first < last, "it crops all that it would repeat");
    inputs[0] = b.slice(inputs[0], axis, first, last);
  }
  Attributes attributes;
  attributes.set("before", before).set("after", after).set("mode", mode);
  const bool given = node.has_input(2) && node.shape(2).product() > 0;
  if (given && !node.is_known(2)) {
    inputs.push_back(b.reshape(node.input(2), {}));
  } else {
    attributes.set_real("value", given ? node.known_real(2) : node.real("value", 0));
  }
  node.emit(kind::kPad, attributes, inputs);
}

std::int64_t block_size(const NodeContext& node) {
  const std::int64_t size = checked_magnitudes({node.integer("blocksize")}, "block size")[0];
  expect(size > 0, "its block size must be positive");
  return size;
}

void depth_to_space(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 4, 4);
  const std::int64_t size = block_size(node);
  const std::int64_t channels = x[1] / (size * size);
  const bool columns_first = node.choice("mode", {"DCR", "CRD"}) == "CRD";
  const Dims cells = columns_first ? Dims{channels, size, size} : Dims{size, size, channels};
  const TensorId split = b.reshape(node.input(0), joined(joined({x[0]}, cells), x.sub(2, 4)));
  const TensorId moved = b.transpose(split, columns_first ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 3, 4, 1, 5, 2});
  node.set_output(0, b.reshape(moved, {x[0], channels, x[2] * size, x[3] * size}));
}

void space_to_depth(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 4, 4);
  const std::int64_t size = block_size(node);
  const TensorId split = b.reshape(node.input(0), {x[0], x[1], x[2] / size, size, x[3] / size, size});
  const TensorId moved = b.transpose(
      split, node.choice("mode", {"DCR", "CRD"}) == "CRD" ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4});
  node.set_output(0, b.reshape(moved, {x[0], x[1] * size * size, x[2] / size, x[3] / size}));
}

}  // namespace

void add_movement(TranslatorTable& table) {
  table.add("Reshape", reshape);
  table.add("Flatten", flatten);
  table.add("Squeeze", squeeze);
  table.add("Unsqueeze", unsqueeze);
  table.add("Transpose", transpose);
  table.add("Concat", concat);
  table.add("Split", split);
  table.add("Slice", slice);
  table.add("DynamicSlice", slice);
  table.add("Crop", crop);
  table.add("Expand", expand);
  table.add("Tile", tile);
  table.add("Pad", pad);
  table.add("DepthToSpace", depth_to_space);
  table.add("SpaceToDepth", space_to_depth);
}

}  // namespace hexfit
