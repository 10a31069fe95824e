#include "partition/sequence.h"

#include <algorithm>
#include <utility>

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

}  // namespace

Sequence depth_first_sequence(const Graph& graph, const std::vector<Kernel>& kernels) {
  const std::vector<std::vector<int>> inputs = producers(graph, kernels);
  std::vector<bool> read(kernels.size());
  for (const std::vector<int>& list : inputs) {
    for (const int input : list) read[input] = true;
  }
  Sequence sequence;
  std::vector<bool> done(kernels.size());
  std::vector<std::pair<int, std::size_t>> stack;
  // Ends are taken in the order of what they last wait for, so a side output does not keep its inputs alive.
  Sequence ends;
  for (int kernel = 0; kernel < static_cast<int>(kernels.size()); ++kernel) {
    if (!read[kernel]) ends.push_back(kernel);
  }
  std::ranges::stable_sort(ends, {}, [&](int end) { return inputs[end].empty() ? -1 : inputs[end].back(); });
  for (const int end : ends) {
    stack.emplace_back(end, 0);
    while (!stack.empty()) {
      auto& [kernel, next] = stack.back();
      if (next < inputs[kernel].size()) {
        const int input = inputs[kernel][next++];
        if (!done[input]) stack.emplace_back(input, 0);
        continue;
      }
      done[kernel] = true;
      sequence.push_back(kernel);
      stack.pop_back();
    }
  }
  return sequence;
}

}  // namespace hexfit
