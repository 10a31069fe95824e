// Zeros put around an image become the padding of the convolution that reads it.
#include <utility>

#include "ir/ops/catalogue.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace hexfit {
namespace {

bool pads_with_zeros(const Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kPad) || graph[id].inputs.size() != 1) return false;
  const Attributes& attributes = graph.attributes(id);
  return attributes.text("mode", "constant") == "constant" && attributes.real("value", 0) == 0 &&
         (!graph[id].rounds() || same_storage(graph[id], graph[graph.operand(id)]));
}

Replacement fold_pad(Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kConv) || !pads_with_zeros(graph, graph.operand(id))) return std::nullopt;
  const TensorId pad = graph.operand(id);
  const int rank = graph.shape(id).size();
  Attributes attributes = graph.attributes(id);
  for (const char* side : {"before", "after"}) {
    const Attributes::Ints added = graph.attributes(pad).ints(side, Attributes::Ints(rank, 0));
    Attributes::Ints padding = attributes.ints(side, Attributes::Ints(rank - 2, 0));
    for (int axis = 0; axis < rank; ++axis) {
      if (axis < 2 ? added[axis] != 0 : added[axis] < 0) return std::nullopt;
      if (axis >= 2) padding[axis - 2] += added[axis];
    }
    attributes.set(side, padding);
  }
  std::vector<TensorId> inputs = graph[id].input_list();
  inputs[0] = graph.operand(pad);
  return graph.apply(kind::kConv, std::move(attributes), std::move(inputs), graph.type(id));
}

}  // namespace

Graph fold_pads(Graph graph) { return Rewriter::sweep(std::move(graph), fold_pad); }

}  // namespace hexfit
