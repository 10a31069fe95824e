#include "planner/partition/sequence.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "base/post_order.h"
#include "planner/partition/dataflow.h"

namespace hexfit {
namespace {

/// For each kernel, the kernels that it reads, in the graph's order.
std::vector<std::vector<int>> producers(const Graph& graph, const std::vector<Kernel>& kernels) {
  std::vector<int> kernel_of(graph.size(), -1);
  std::vector<std::vector<int>> result(kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    kernel_of[index(kernels[i].id)] = static_cast<int>(i);
    for (const Access& access : kernels[i].accesses) {
      if (kernel_of[index(access.source)] >= 0) result[i].push_back(kernel_of[index(access.source)]);
    }
    std::ranges::sort(result[i]);
  }
  return result;
}

/// Moves each small kernel ahead of much larger ones that it does not read, so that it does not stand between them
/// and their readers: an index, a mask, the new row of a cache.
void hoist_small(const std::vector<Kernel>& kernels, const std::vector<std::vector<int>>& inputs, Sequence& sequence) {
  constexpr double kMuchLarger = 8;
  constexpr std::size_t kFurthest = 48;
  for (std::size_t from = 1; from < sequence.size(); ++from) {
    const int small = sequence[from];
    for (std::size_t at = from; at > 0 && from - at < kFurthest; --at) {
      const int other = sequence[at - 1];
      if (kernels[other].bytes < kMuchLarger * kernels[small].bytes) break;
      if (std::ranges::binary_search(inputs[small], other)) break;
      std::swap(sequence[at - 1], sequence[at]);
    }
  }
}

/// A stretch of a sequence as a dataflow graph: its kernels' inputs from outside come first, then its kernels.
struct Subgraph {
  Dataflow flow;
  int outside = 0;
  std::map<int, int> node_of;  ///< By kernel.
};

Subgraph subgraph_of(const std::vector<Kernel>& kernels, const std::vector<std::vector<int>>& inputs,
                     std::span<const int> part) {
  Subgraph stretch;
  const auto add = [&](int kernel) {
    stretch.node_of[kernel] = static_cast<int>(stretch.flow.bytes.size());
    stretch.flow.bytes.push_back(static_cast<std::int64_t>(kernels[kernel].bytes));
    stretch.flow.inputs.emplace_back();
  };
  Sequence inside(part.begin(), part.end());
  std::ranges::sort(inside);
  for (const int kernel : part) {
    for (const int input : inputs[kernel]) {
      if (!std::ranges::binary_search(inside, input) && !stretch.node_of.contains(input)) add(input);
    }
  }
  stretch.outside = static_cast<int>(stretch.flow.bytes.size());
  for (const int kernel : part) {
    add(kernel);
    for (const int input : inputs[kernel]) stretch.flow.inputs.back().push_back(stretch.node_of[input]);
  }
  return stretch;
}

}  // namespace

Sequence depth_first_sequence(const Graph& graph, const std::vector<Kernel>& kernels) {
  const std::vector<std::vector<int>> inputs = producers(graph, kernels);
  std::vector<bool> read(kernels.size());
  for (const std::vector<int>& list : inputs) {
    for (const int input : list) read[input] = true;
  }
  // Ends are taken in the order of what they last wait for, so a side output does not keep its inputs alive.
  Sequence ends;
  for (int kernel = 0; kernel < std::ssize(kernels); ++kernel) {
    if (!read[kernel]) ends.push_back(kernel);
  }
  std::ranges::stable_sort(ends, {}, [&](int end) { return inputs[end].empty() ? -1 : inputs[end].back(); });
  Sequence sequence;
  const auto inputs_of = [&](int kernel) { return std::span(inputs[kernel]); };
  for_each_post_order(kernels.size(), ends, inputs_of, [&](int kernel, std::size_t) { sequence.push_back(kernel); });
  hoist_small(kernels, inputs, sequence);
  return sequence;
}

Sequence least_peak_sequence(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence,
                             int beam) {
  Sequence result = least_peak_order(subgraph_of(kernels, producers(graph, kernels), sequence).flow, beam);
  for (int& position : result) position = sequence[position];
  return result;
}

Sequence through_minimum_cuts(const Graph& graph, const std::vector<Kernel>& kernels, Sequence sequence,
                              const std::vector<Region>& regions) {
  const std::vector<std::vector<int>> inputs = producers(graph, kernels);
  std::vector<std::size_t> last_read(kernels.size());
  for (std::size_t position = 0; position < sequence.size(); ++position) {
    for (const int input : inputs[sequence[position]]) last_read[input] = position;
  }
  const auto bytes = [&](int kernel) { return kernels[kernel].bytes; };
  for (std::size_t first = 0, i = 0; i + 1 < regions.size(); first += regions[i++].members.size()) {
    const std::size_t border = regions[i].members.size();
    const std::span<int> part(sequence.data() + first, border + regions[i + 1].members.size());
    Subgraph stretch = subgraph_of(kernels, inputs, part);
    std::vector<int> early{stretch.node_of[std::ranges::max(part.first(border), {}, bytes)]};
    for (int node = 0; node < stretch.outside; ++node) early.push_back(node);
    // One more node reads what is needed after the stretch.
    const std::vector<int> late{stretch.node_of[std::ranges::max(part.subspan(border), {}, bytes)],
                                static_cast<int>(stretch.flow.bytes.size())};
    stretch.flow.bytes.push_back(0);
    stretch.flow.inputs.emplace_back();
    for (const auto& [kernel, node] : stretch.node_of) {
      if (last_read[kernel] >= first + part.size()) stretch.flow.inputs.back().push_back(node);
    }
    const Cut cut = minimum_cut(stretch.flow, early, late);
    std::ranges::stable_partition(part, [&](int kernel) { return cut.before[stretch.node_of[kernel]]; });
  }
  return sequence;
}

}  // namespace hexfit
