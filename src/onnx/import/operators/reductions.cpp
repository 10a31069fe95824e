// Operators that fold an axis, rank it, or run along it.
#include <array>
#include <utility>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

using Ints = NodeContext::Ints;

struct Reduction {
  std::string_view op_type;
  std::string_view function;
  std::string_view of_one;  ///< The scalar function that it is over no axes.
};

constexpr std::array<Reduction, 10> kReductions{{
    {"ReduceSum", "sum", ""},
    {"ReduceMean", "mean", ""},
    {"ReduceMax", "max", ""},
    {"ReduceMin", "min", ""},
    {"ReduceProd", "prod", ""},
    {"ReduceL1", "l1", "Abs"},
    {"ReduceL2", "l2", "Abs"},
    {"ReduceSumSquare", "sum_square", "Square"},
    {"ReduceLogSum", "log_sum", "Log"},
    {"ReduceLogSumExp", "log_sum_exp", ""},
}};

void set_reduced(NodeContext& node, TensorId reduced, const Dims& axes) {
  Builder& b = node.builder();
  const bool keeps = node.integer("keepdims", 1) != 0;
  node.set_output(0, keeps ? reduced : b.reshape(reduced, without_axes(b.shape(reduced), axes)));
}

void reduce(NodeContext& node, const Reduction& reduction) {
  Builder& b = node.builder();
  Dims axes = sorted_axes(node.ints_from("axes", 1).value_or(Ints{}), node.rank(0));
  if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, node.rank(0));
  if (axes.empty()) {
    node.ignore({"keepdims"});
    return node.set_output(0, reduction.of_one.empty() ? node.input(0) : b.call(reduction.of_one, {node.input(0)}));
  }
  TensorId reduced = b.reduce(reduction.function, node.input(0), axes);
  // The greatest of no flags is false, and not what a cast makes of minus infinity.
  if (node.type(0) == DType::kBool && reduction.function == "max" && node.shape(0).product() == 0)
    reduced = b.expand(b.scalar(0, DType::kBool), b.shape(reduced));
  set_reduced(node, reduced, axes);
}

TensorId arg_extreme(Builder& builder, TensorId x, std::string function, int axis, bool takes_last) {
  Attributes attributes;
  attributes.set("axes", Ints{axis}).set("function", std::move(function));
  if (takes_last) attributes.set_int("select_last_index", 1);
  return builder.apply(kind::kReduce, attributes, {x}, DType::kInt64);
}

void arg_reduce(NodeContext& node, const char* function) {
  const int axis = checked_axis(node.integer("axis", 0), node.rank(0));
  set_reduced(node, arg_extreme(node.builder(), node.input(0), function, axis, node.flag("select_last_index")), {axis});
}

void hardmax(NodeContext& node) {
  Builder& b = node.builder();
  const Dims shape = node.shape(0);
  const int axis = checked_axis(node.integer("axis", node.opset() < 13 ? 1 : -1), shape.size());
  // Before opset 13 all the axes from this one on count as one.
  const Dims rows = node.opset() < 13 ? joined(shape.sub(0, axis), {shape.sub(axis).product()}) : shape;
  const TensorId best = arg_extreme(b, b.reshape(node.input(0), rows), "argmax", axis, false);
  const TensorId places = b.reshape(iota(b, rows[axis]), joined({rows[axis]}, Dims::filled(rows.size() - axis - 1, 1)));
  node.set_output(0, b.reshape(b.call("Equal", {best, places}, node.type(0)), shape));
}

void top_k(NodeContext& node) {
  Builder& b = node.builder();
  const int axis = checked_axis(node.integer("axis", -1), node.rank(0));
  node.ignore({"sorted"});  // Sorted is one of the orders that it allows.
  Attributes attributes;
  attributes.set_int("axis", axis).set_int("k", node.has_input(1) ? node.known_int(1) : node.integer("k"));
  attributes.set_int("largest", node.integer("largest", 1));
  const TensorId indices = b.apply(kind::kTopK, attributes, {node.input(0)}, DType::kInt64);
  node.emit(kind::kGatherElements, Attributes().set_int("axis", axis), {node.input(0), indices});
  node.set_output(1, indices);
}

void cumulative(NodeContext& node, const char* function) {
  Attributes attributes;
  attributes.set_int("axis", checked_axis(node.known_int(1), node.rank(0))).set("function", function);
  attributes.set_int("exclusive", node.integer("exclusive", 0)).set_int("reverse", node.integer("reverse", 0));
  node.emit(kind::kCumulative, attributes, {node.input(0)});
}

}  // namespace

void add_reductions(TranslatorTable& table) {
  for (const Reduction& reduction : kReductions) {
    table.add(reduction.op_type, [&reduction](NodeContext& node) { reduce(node, reduction); });
  }
  table.add("ArgMax", [](NodeContext& node) { arg_reduce(node, "argmax"); });
  table.add("ArgMin", [](NodeContext& node) { arg_reduce(node, "argmin"); });
  table.add("Hardmax", hardmax);
  table.add("TopK", top_k);
  table.add("CumSum", [](NodeContext& node) { cumulative(node, "sum"); });
  table.add("CumProd", [](NodeContext& node) { cumulative(node, "prod"); });
}

}  // namespace hexfit
