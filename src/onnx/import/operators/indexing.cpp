// Operators that read or write elements by index.
#include <fmt/format.h>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

/// The first of the indices, if they are known and each follows the last.
std::optional<std::int64_t> start_of_run(const NodeContext& node, std::int64_t length) {
  if (!node.is_known(1)) return std::nullopt;
  NodeContext::Ints indices = node.known_ints(1);
  bool run = !indices.empty();
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < -length || indices[i] >= length) {
      throw BadInput(fmt::format("the index {} is out of range for an axis of length {}", indices[i], length));
    }
    if (indices[i] < 0) indices[i] += length;
    run = run && indices[i] == indices[0] + i;
  }
  return run ? std::optional(indices[0]) : std::nullopt;
}

void gather(NodeContext& node) {
  Builder& b = node.builder();
  const Dims table = node.shape(0);
  const int axis = checked_axis(node.integer("axis", 0), table.size());
  if (const std::optional<std::int64_t> first = start_of_run(node, table[axis])) {
    const TensorId rows = b.slice(node.input(0), axis, *first, *first + node.shape(1).product());
    node.set_output(0, b.reshape(rows, joined(joined(table.sub(0, axis), node.shape(1)), table.sub(axis + 1))));
    return;
  }
  node.emit(kind::kGather, Attributes().set_int("axis", axis), node.inputs(2));
}

Attributes axis_attribute(const NodeContext& node) {
  return Attributes().set_int("axis", checked_axis(node.integer("axis", 0), node.rank(0)));
}

void scatter(NodeContext& node, std::string_view kind, Attributes attributes) {
  const std::string reduction = node.text("reduction", "none");
  const std::vector<TensorId> inputs = node.inputs(3);
  if (node.shape(2).product() == 0) return node.set_output(0, inputs[0]);
  if (reduction == "mean") throw Unsupported("hexfit does not model the reduction mean");
  if (reduction != "none") attributes.set("reduction", reduction);
  node.emit(kind, std::move(attributes), inputs);
}

}  // namespace

void add_indexing(TranslatorTable& table) {
  table.add("Gather", gather);
  table.add("GatherElements",
            [](NodeContext& node) { node.emit(kind::kGatherElements, axis_attribute(node), node.inputs(2)); });
  table.add("GatherND", [](NodeContext& node) {
    const Attributes attributes = Attributes().set_int("batch_dims", node.integer("batch_dims", 0));
    node.emit(kind::kGatherNd, attributes, node.inputs(2));
  });
  for (const char* name : {"Scatter", "ScatterElements"}) {
    table.add(name, [](NodeContext& node) { scatter(node, kind::kScatterElements, axis_attribute(node)); });
  }
  table.add("ScatterND", [](NodeContext& node) { scatter(node, kind::kScatterNd, {}); });
}

}  // namespace hexfit
