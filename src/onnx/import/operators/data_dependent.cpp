// Operators whose result is as long as the data makes it.
#include <algorithm>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"

namespace hexfit {
namespace {

/// Whether the user has fixed the length of this node's result.
bool is_assumed(const NodeContext& node) {
  return node.session().assumptions().take(node.session().length_name(node.node())).has_value();
}

/// A result that the plan takes as given, since the answer is incomplete anyway.
TensorId stand_in(NodeContext& node, const Dims& shape, DType type) {
  node.session().cut_before(node.node());
  return node.builder().input({}, shape, type);
}

/// The row-major offsets of the elements of `x` that are not 0, in order.
TensorId places_of_nonzero(NodeContext& node, TensorId x, std::string_view what) {
  Builder& b = node.builder();
  const std::int64_t elements = b.shape(x).product();
  if (const std::shared_ptr<const Patch> known = b.known(x)) {
    NodeContext::Ints places;
    for (std::int64_t i = 0; i < elements; ++i) {
      if (known->values[i] != 0) places.push_back(i);
    }
    return int_literal(b, {std::ssize(places)}, places);
  }
  const std::int64_t count = node.data_dependent_length(what, elements);
  if (!is_assumed(node)) {
    const TensorId places = stand_in(node, {count}, DType::kInt64);
    b.graph()[places].name = node.session().scope().full_name(node.name()) + "~places";
    return places;
  }
  if (count == 0) return int_literal(b, {0}, {});
  // Ties go to the lower index, so the top of the flags are the first that are set.
  const TensorId flags = b.reshape(b.cast(x, DType::kBool), {elements});
  const Attributes attributes = Attributes().set_int("axis", 0).set_int("k", count).set_int("largest", 1);
  return b.apply(kind::kTopK, attributes, {flags}, DType::kInt64);
}

void non_zero(NodeContext& node) {
  Builder& b = node.builder();
  const Dims shape = node.rank(0) == 0 ? Dims{1} : node.shape(0);
  const TensorId places = places_of_nonzero(node, node.input(0), "the number of elements that are not 0");
  NodeContext::Ints strides;
  for (int axis = 0; axis < shape.size(); ++axis) strides.push_back(shape.stride(axis));
  Program program;
  const int steps = program.call("Div", {program.input(0), program.input(1)}, DType::kInt64);
  program.call("Mod", {steps, program.input(2)}, DType::kInt64);
  const Dims column{shape.size(), 1};
  node.set_output(
      0, b.elementwise(program, {places, int_literal(b, column, strides), int_literal(b, column, to_ints(shape))}));
}

void compress(NodeContext& node) {
  Builder& b = node.builder();
  const bool flat = !node.has("axis");
  const TensorId x = flat ? b.reshape(node.input(0), {node.shape(0).product()}) : node.input(0);
  const int axis = checked_axis(node.integer("axis", 0), b.shape(x).size());
  const TensorId condition = b.slice(node.input(1), 0, 0, std::min(node.shape(1, 1, 1)[0], b.shape(x)[axis]));
  const TensorId places = places_of_nonzero(node, condition, "the number of slices kept");
  node.emit(kind::kGather, Attributes().set_int("axis", axis), {x, places});
}

void report_unpriced(NodeContext& node) {
  node.session().report(node.node(), "unsupported", "hexfit knows the size of its result, but not the time of its work",
                        "plan up to it with --to, and leave it to the CPU");
}

void non_max_suppression(NodeContext& node) {
  const Dims scores = node.shape(1, 3, 3);
  std::int64_t per_class = node.has_input(2) ? scores[2] : 0;
  if (node.is_known(2)) per_class = std::clamp<std::int64_t>(node.known_int(2), 0, scores[2]);
  const std::int64_t count = node.data_dependent_length("the number of boxes kept", scores[0] * scores[1] * per_class);
  if (!is_assumed(node)) return node.set_output(0, stand_in(node, {count, 3}, DType::kInt64));
  Attributes attributes;
  attributes.set_int("count", count).set_int("center_point_box", node.integer("center_point_box", 0));
  attributes.set_int("per_class", node.has_input(2) ? std::clamp<std::int64_t>(node.known_int(2), 0, scores[2]) : 0);
  if (node.has_input(3)) attributes.set_real("iou_threshold", node.known_real(3));
  if (node.has_input(4)) attributes.set_real("score_threshold", node.known_real(4));
  node.emit(kind::kSuppression, attributes, node.inputs(2), DType::kInt64);
}

void unique(NodeContext& node) {
  const bool flat = !node.has("axis");
  Dims shape = flat ? Dims{node.shape(0).product()} : node.shape(0);
  const int axis = checked_axis(node.integer("axis", 0), shape.size());
  const std::int64_t length = shape[axis];
  shape[axis] = node.data_dependent_length("the number of distinct values", length);
  if (is_assumed(node)) report_unpriced(node);
  node.set_output(0, stand_in(node, shape, node.type(0)));
  for (const int output : {1, 2, 3}) {
    if (node.wants_output(output))
      node.set_output(output, stand_in(node, {output == 2 ? length : shape[axis]}, DType::kInt64));
  }
}

}  // namespace

void add_data_dependent(TranslatorTable& table) {
  table.add("NonZero", non_zero);
  table.add("Compress", compress);
  table.add("NonMaxSuppression", non_max_suppression);
  table.add("Unique", unique);
}

}  // namespace hexfit
