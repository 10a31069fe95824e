// Operators that choose elements by their coordinates or by a label.

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

Dims with_new_axis(const Dims& shape, int axis, std::int64_t size) {
  return joined(joined(shape.sub(0, axis), {size}), shape.sub(axis));
}

void trilu(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 2);
  const TensorId shift = node.has_input(1) ? b.reshape(node.input(1), {}) : b.scalar(0, DType::kInt64);
  Program p;
  const int diagonal = p.call("Sub", {p.input(2), p.input(1)});
  const int kept = p.call(node.integer("upper", 1) != 0 ? "GreaterOrEqual" : "LessOrEqual", {diagonal, p.input(3)});
  p.call("Where", {kept, p.input(0), p.constant(0)});
  node.set_output(
      0, b.elementwise(p, {node.input(0), coordinates(b, x, x.size() - 2), coordinates(b, x, x.size() - 1), shift}));
}

void one_hot(NodeContext& node) {
  Builder& b = node.builder();
  const int axis = checked_axis(node.integer("axis", -1), node.rank(0) + 1);
  const Dims shape = with_new_axis(node.shape(0), axis, node.known_int(1));
  Program p;
  const int index = p.call("Trunc", {p.input(0)});
  const int wrapped = p.call("Add", {index, p.constant(static_cast<double>(shape[axis]))});
  const int label = p.call("Where", {p.call("Less", {index, p.constant(0)}), wrapped, index});
  p.call("Where", {p.call("Equal", {label, p.input(1)}), p.input(3), p.input(2)});
  const TensorId indices = b.reshape(node.input(0), with_new_axis(node.shape(0), axis, 1));
  const TensorId values = b.reshape(node.input(2), {2});
  node.set_output(
      0, b.elementwise(p, {indices, coordinates(b, shape, axis), b.slice(values, 0, 0, 1), b.slice(values, 0, 1, 2)},
                       node.type(2)));
}

void reverse_sequence(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 2);
  const int time = checked_axis(node.integer("time_axis", 0), x.size());
  const int batch = checked_axis(node.integer("batch_axis", 1), x.size());
  Dims line = Dims::filled(x.size(), 1);
  line[batch] = x[batch];
  Program p;
  const int step = p.input(0);
  const int length = p.input(1);
  const int mirrored = p.call("Sub", {p.call("Sub", {length, step}), p.constant(1)});
  p.call("Where", {p.call("Less", {step, length}), mirrored, step});
  const TensorId sources = b.expand(b.elementwise(p, {coordinates(b, x, time), b.reshape(node.input(1), line)}), x);
  node.emit(kind::kGatherElements, Attributes().set_int("axis", time), {node.input(0), sources});
}

TensorId total(Builder& b, TensorId x) {
  return b.reshape(b.reduce("sum", b.reshape(x, {b.shape(x).product()}), {0}), {});
}

/// Input 1 holds the labels, and input 2 the weight of each class.
TensorId likelihood_loss(const NodeContext& node, TensorId log_probabilities) {
  Builder& b = node.builder();
  const DType type = node.type(0);
  const Dims shape = node.shape(1, 1);
  const TensorId zero = b.scalar(0, type);
  TensorId labels = node.input(1);
  TensorId ignored = b.scalar(0, DType::kBool);
  if (node.has("ignore_index")) {
    const TensorId index = b.integer(node.integer("ignore_index"));
    ignored = b.call("Equal", {labels, index}, DType::kBool);
    labels = b.call("Where", {ignored, zero, labels}, node.type(1));
  }
  const TensorId chosen = b.apply(kind::kGatherElements, Attributes().set_int("axis", 1),
                                  {log_probabilities, b.reshape(labels, with_new_axis(shape, 1, 1))});
  const TensorId weights =
      node.has_input(2) ? b.apply(kind::kGather, {}, {node.input(2), labels}) : b.expand(b.scalar(1, type), shape);
  const auto unless_ignored = [&](TensorId x) { return b.call("Where", {ignored, zero, x}, type); };
  const TensorId losses = unless_ignored(b.call("Neg", {b.call("Mul", {b.reshape(chosen, shape), weights})}));
  const std::string reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const TensorId sum = total(b, losses);
  if (reduction == "sum") return sum;
  return b.call("Div", {sum, total(b, unless_ignored(weights))});
}

void cross_entropy(NodeContext& node) {
  const TensorId logs = node.builder().apply(
      kind::kNormalize, Attributes().set_int("axes", 1).set("function", "log_softmax"), {node.input(0)});
  node.set_output(0, likelihood_loss(node, logs));
  node.set_output(1, logs);
}

}  // namespace

void add_selection(TranslatorTable& table) {
  table.add("Trilu", trilu);
  table.add(kMicrosoft, "Trilu", trilu);
  table.add("OneHot", one_hot);
  table.add("ReverseSequence", reverse_sequence);
  table.add("NegativeLogLikelihoodLoss",
            [](NodeContext& node) { node.set_output(0, likelihood_loss(node, node.input(0))); });
  table.add("SoftmaxCrossEntropyLoss", cross_entropy);
}

}  // namespace hexfit
