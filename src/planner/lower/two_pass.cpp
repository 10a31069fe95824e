#include <algorithm>
#include <string>

#include "ir/builder.h"
#include "ir/ops/catalogue.h"
#include "planner/lower/lower.h"

namespace hexfit {
namespace {

/// The smallest task of a one-pass normalisation holds a block of rows, in and out.
bool is_large_normalization(const Tensor& tensor, Bytes capacity) {
  if (tensor.role != Role::kComputed || !tensor.is(kind::kNormalize)) return false;
  const Dims axes(tensor.op->attributes().ints("axes"));
  constexpr std::int64_t kRowsInBlock = 32;
  const std::int64_t row = permuted(tensor.shape, axes).product();
  const std::int64_t rows = std::min(kRowsInBlock, tensor.shape.product() / std::max<std::int64_t>(row, 1));
  return 2 * packed_bytes(tensor.stored, row * rows) > capacity.count() / 2;
}

TensorId two_passes(Builder& builder, TensorId x, const Attributes& attributes, const Dims& axes) {
  const std::string function = attributes.text("function");
  const auto statistic = [&](std::string_view name) { return builder.reduce(name, x, axes); };
  Program program;
  const int value = program.input(0);
  if (function == "softmax" || function == "log_softmax") {
    const int shifted = program.call("Sub", {value, program.input(1)});
    if (function == "softmax") program.call("Exp", {shifted});
    return builder.elementwise(program, {x, statistic("log_sum_exp")});
  }
  const bool centred = function == "layer_norm";
  std::vector<TensorId> inputs{x, statistic(centred ? "variance" : "mean_square")};
  if (centred) inputs.push_back(statistic("mean"));
  const int epsilon = program.constant(attributes.real("epsilon", 1e-5));
  const int deviation = program.call("Sqrt", {program.call("Add", {program.input(1), epsilon})});
  program.call("Div", {centred ? program.call("Sub", {value, program.input(2)}) : value, deviation});
  return builder.elementwise(program, inputs);
}

}  // namespace

std::size_t count_large_normalizations(const Graph& graph, Bytes capacity) {
  return std::ranges::count_if(graph.tensors, [&](const Tensor& one) { return is_large_normalization(one, capacity); });
}

Graph split_large_normalizations(Graph graph, Bytes capacity) {
  const std::size_t count = graph.size();
  Builder builder(graph);
  for (std::size_t i = 0; i < count; ++i) {
    if (!is_large_normalization(graph.tensors[i], capacity)) continue;
    const Tensor whole = graph.tensors[i];
    const Dims axes(whole.op->attributes().ints("axes"));
    builder.set_layer(whole.layer, whole.name);
    const std::size_t first_new = graph.size();
    const TensorId result = two_passes(builder, whole.inputs[0], whole.op->attributes(), axes);
    for (std::size_t added = first_new; added < graph.size(); ++added) {
      if (bits(graph.tensors[added].stored) < 32) graph.tensors[added].stored = DType::kFloat32;
    }
    graph.tensors[i].op = graph[result].op;
    graph.tensors[i].inputs = graph[result].inputs;
  }
  return graph.size() == count ? std::move(graph) : tidy(std::move(graph));
}

}  // namespace hexfit
