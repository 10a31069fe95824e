// Softmax, and the normalisations by batch, instance, group, layer and neighbouring channels.
#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

constexpr double kDefaultEpsilon = 1e-5F;

TensorId normalize(Builder& b, TensorId x, const Dims& axes, const char* function, std::optional<double> epsilon) {
  Attributes attributes;
  attributes.set("axes", to_ints(axes)).set("function", function);
  if (epsilon) attributes.set_real("epsilon", *epsilon);
  return b.apply(kind::kNormalize, attributes, {x});
}

TensorId scale_and_shift(Builder& b, TensorId x, TensorId factor, TensorId addend) {
  Program program;
  const int product = program.call("Mul", {program.input(0), program.input(1)});
  program.call("Add", {product, program.input(2)});
  return b.elementwise(program, {x, factor, addend});
}

/// scale / sqrt(variance + epsilon).
TensorId over_deviation(NodeContext& node, TensorId scale, TensorId variance) {
  Program program;
  const int padded = program.call("Add", {program.input(0), program.constant(node.real("epsilon", kDefaultEpsilon))});
  const int inverse = program.call("Rsqrt", {padded});
  program.call("Mul", {inverse, program.input(1)});
  return node.builder().elementwise(program, {variance, scale}, node.type(0));
}

/// (x - mean) * factor + bias.
TensorId standardize(Builder& b, TensorId x, TensorId mean, TensorId factor, TensorId bias) {
  Program program;
  const int centred = program.call("Sub", {program.input(0), program.input(1)});
  const int product = program.call("Mul", {centred, program.input(2)});
  program.call("Add", {product, program.input(3)});
  return b.elementwise(program, {x, mean, factor, bias});
}

void training_batch_norm(NodeContext& node) {
  Builder& b = node.builder();
  const int rank = node.rank(0);
  const Dims axes = without_axes(axis_range(0, rank), {1});
  const TensorId mean = b.reduce("mean", node.input(0), axes);
  const TensorId variance = b.reduce("variance", node.input(0), axes);
  const TensorId factor = over_deviation(node, per_channel(b, node.input(1), rank), variance);
  node.set_output(0, standardize(b, node.input(0), mean, factor, per_channel(b, node.input(2), rank)));
  const double momentum = node.real("momentum", 0.9F);
  for (const int output : {1, 2}) {
    const TensorId now = b.reshape(output == 1 ? mean : variance, node.shape(output + 2));
    const TensorId share = b.call("Mul", {now, b.scalar(1 - momentum, DType::kFloat32)});
    node.set_output(output, scale_and_shift(b, node.input(output + 2), b.scalar(momentum, DType::kFloat32), share));
  }
}

void batch_norm(NodeContext& node) {
  if (node.flag("training_mode")) return training_batch_norm(node);
  Builder& b = node.builder();
  const TensorId factor = over_deviation(node, node.input(1), node.input(4));
  const TensorId shift =
      b.cast(scale_and_shift(b, b.call("Neg", {node.input(3)}), factor, node.input(2)), node.type(0));
  // Old files may give a value for each element of a sample, which broadcasts as it is.
  const auto placed = [&](TensorId values) { return node.rank(1) > 1 ? values : per_channel(b, values, node.rank(0)); };
  node.set_output(0, scale_and_shift(b, node.input(0), placed(factor), placed(shift)));
}

void instance_norm(NodeContext& node) {
  Builder& b = node.builder();
  const int rank = node.shape(0, 3).size();
  const TensorId mean = b.reduce("mean", node.input(0), axis_range(2, rank));
  const TensorId variance = b.reduce("variance", node.input(0), axis_range(2, rank));
  const TensorId factor = over_deviation(node, per_channel(b, node.input(1), rank), variance);
  node.set_output(0, standardize(b, node.input(0), mean, factor, per_channel(b, node.input(2), rank)));
}

void group_norm(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 2);
  const std::int64_t groups = node.integer("num_groups");
  expect(groups > 0 && x[1] % groups == 0, "its groups do not divide its channels");
  const Dims members{groups, x[1] / groups};
  const TensorId grouped = b.reshape(node.input(0), joined(joined({x[0]}, members), x.sub(2)));
  // One value for each group of each of `samples`, repeated for the group's channels.
  const auto spread = [&](TensorId values, std::int64_t samples) {
    const TensorId repeated = b.expand(b.reshape(values, {samples, groups, 1}), joined({samples}, members));
    return b.reshape(repeated, joined({samples, x[1]}, Dims::filled(x.size() - 2, 1)));
  };
  const auto statistic = [&](const char* function) {
    return spread(b.reduce(function, grouped, axis_range(2, x.size() + 1)), x[0]);
  };
  // Before opset 21 the scale and bias are by group.
  const auto parameter = [&](int index) {
    return node.shape(index).product() == x[1] ? per_channel(b, node.input(index), x.size())
                                               : spread(node.input(index), 1);
  };
  const TensorId mean = statistic("mean");
  const TensorId variance = statistic("variance");
  const TensorId factor = over_deviation(node, parameter(1), variance);
  node.set_output(0, standardize(b, node.input(0), mean, factor, parameter(2)));
}

void layer_norm(NodeContext& node, bool centres) {
  Builder& b = node.builder();
  const TensorId x = node.input(0);
  const Dims axes = axis_range(checked_axis(node.integer("axis", -1), node.rank(0)), node.rank(0));
  const TensorId unit =
      normalize(b, x, axes, centres ? "layer_norm" : "rms_norm", node.real("epsilon", kDefaultEpsilon));
  node.set_output(0, node.has_input(2) ? scale_and_shift(b, unit, node.input(1), node.input(2))
                                       : b.call("Mul", {unit, node.input(1)}, node.type(centres ? 0 : 1)));
  if (centres && node.wants_output(1)) node.set_output(1, b.cast(b.reduce("mean", x, axes), DType::kFloat32));
  const int deviation_output = centres ? 2 : 1;
  if (!node.wants_output(deviation_output)) return;
  const TensorId spread = b.reduce(centres ? "variance" : "mean_square", x, axes);
  node.set_output(deviation_output,
                  b.cast(over_deviation(node, b.scalar(1, DType::kFloat32), spread), DType::kFloat32));
}

void local_response_norm(NodeContext& node) {
  Attributes attributes;
  attributes.set_int("size", node.integer("size")).set_real("alpha", node.real("alpha", 1e-4));
  attributes.set_real("beta", node.real("beta", 0.75)).set_real("bias", node.real("bias", 1));
  node.emit(kind::kLocalResponse, attributes, node.inputs(1));
}

void lp_norm(NodeContext& node) {
  Builder& b = node.builder();
  const int axis = checked_axis(node.integer("axis", -1), node.rank(0));
  const TensorId norm = b.reduce(node.integer("p", 2) == 1 ? "l1" : "l2", node.input(0), {axis});
  Program program;
  const int x = program.input(0);
  const int length = program.input(1);
  const int is_zero = program.call("Equal", {length, program.constant(0)}, DType::kBool);
  program.call("Where", {is_zero, x, program.call("Div", {x, length})});
  node.set_output(0, b.elementwise(program, {node.input(0), norm}));
}

void mean_variance_norm(NodeContext& node) {
  Builder& b = node.builder();
  Dims axes = sorted_axes(node.ints("axes", {0, 2, 3}), node.rank(0));
  if (axes.empty()) axes = axis_range(0, node.rank(0));
  const TensorId mean = b.reduce("mean", node.input(0), axes);
  const TensorId variance = b.reduce("variance", node.input(0), axes);
  Program program;
  const int centred = program.call("Sub", {program.input(0), program.input(1)});
  const int deviation = program.call("Sqrt", {program.input(2)});
  program.call("Div", {centred, program.call("Add", {deviation, program.constant(node.real("epsilon", 1e-9))})});
  node.set_output(0, b.elementwise(program, {node.input(0), mean, variance}));
}

}  // namespace

TensorId softmax_of(NodeContext& node, TensorId x, const char* function, int opset) {
  const int rank = node.builder().shape(x).size();
  const bool flattens = opset < 13;
  const int axis = checked_axis(node.integer("axis", flattens && rank > 1 ? 1 : -1), rank);
  return normalize(node.builder(), x, axis_range(axis, flattens ? rank : axis + 1), function, std::nullopt);
}

void add_normalization(TranslatorTable& table) {
  table.add("Softmax",
            [](NodeContext& node) { node.set_output(0, softmax_of(node, node.input(0), "softmax", node.opset())); });
  table.add("LogSoftmax", [](NodeContext& node) {
    node.set_output(0, softmax_of(node, node.input(0), "log_softmax", node.opset()));
  });
  table.add("BatchNormalization", batch_norm);
  table.add("InstanceNormalization", instance_norm);
  table.add("GroupNormalization", group_norm);
  table.add("LayerNormalization", [](NodeContext& node) { layer_norm(node, true); });
  table.add("RMSNormalization", [](NodeContext& node) { layer_norm(node, false); });
  table.add("SimplifiedLayerNormalization", [](NodeContext& node) { layer_norm(node, false); });
  table.add("LRN", local_response_norm);
  table.add("LpNormalization", lp_norm);
  table.add("MeanVarianceNormalization", mean_variance_norm);
}

}  // namespace hexfit
