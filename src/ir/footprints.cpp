#include "ir/footprints.h"

#include <algorithm>

#include "ir/ops/catalogue.h"

namespace hexfit {

/// For a wide join: an operand that is far ahead, and the source of one that is nearer and so has arrived.
static void prefetch_through_view(const Graph& graph, TensorId far, TensorId near) {
  graph.prefetch(index(far));
  if (graph[near].role == Role::kView) graph.prefetch(index(graph[near].inputs[0]));
}

bool fetched_by_index(const Graph& graph, const Tensor& kernel, int input) {
  if (!graph[kernel.inputs[input]].starts_in_ddr()) return false;
  const std::optional<IndexedOperand> indexed = kernel.op->indexed();
  return indexed && indexed->input == input;
}

void resolve_views(const Graph& graph, TensorId tensor, const Box& box, std::vector<Read>& reads) {
  if (box.empty()) return;
  const Tensor& source = graph[tensor];
  if (source.role != Role::kView) {
    reads.push_back({tensor, box});
    return;
  }
  const Slice slice{box, {}};
  for (const int input : source.op->inputs_read(slice)) {
    resolve_views(graph, source.inputs[input], source.op->footprint(input, slice), reads);
  }
}

void task_reads(const Graph& graph, const Tensor& kernel, const Slice& slice, std::vector<Read>& reads) {
  const Operator& op = *kernel.op;
  const bool last = op.ends_chain(slice);
  for (const int input : op.inputs_read(slice)) {
    if (const std::size_t ahead = input + Graph::kPrefetchDistance; ahead < kernel.inputs.size())
      prefetch_through_view(graph, kernel.inputs[ahead], kernel.inputs[ahead - Graph::kPrefetchDistance / 2]);
    if (fetched_by_index(graph, kernel, input) || (!last && op.read_at_end(input))) continue;
    resolve_views(graph, kernel.inputs[input], op.footprint(input, slice), reads);
  }
}

void sort_by_tensor(std::vector<Read>& reads) {
  if (!std::ranges::is_sorted(reads, {}, &Read::tensor)) std::ranges::stable_sort(reads, {}, &Read::tensor);
}

bool slides_along_a_line(const Operator& op) {
  if (op.kind() != kind::kConv && op.kind() != kind::kConvTranspose) return false;
  const Dims positions = op.shape().sub(2);
  return op.input(1).sub(2).product() > 1 && positions.product() > 1 &&
         positions.product() == std::ranges::max(positions);
}

}  // namespace hexfit
