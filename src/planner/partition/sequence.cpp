#include "planner/partition/sequence.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "base/interrupt.h"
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

/// Finds the minimum cuts of stretches of a sequence, and reorders it so that they are cuts of the sequence.
class StretchCutter {
 public:
  StretchCutter(const Graph& graph, const std::vector<Kernel>& kernels, Sequence& sequence)
      : kernels_(kernels),
        inputs_(producers(graph, kernels)),
        readers_(kernels.size()),
        position_(kernels.size()),
        sequence_(sequence) {
    for (int position = 0; position < std::ssize(sequence); ++position) {
      position_[sequence[position]] = position;
      for (const int input : inputs_[sequence[position]]) readers_[input].push_back(sequence[position]);
    }
  }

  /// Of the positions `[begin, end)`, with the kernels `early` before it and `late` after it.
  [[nodiscard]] Cut cut(int begin, int end, std::span<const int> early, std::span<const int> late) const {
    Subgraph stretch = subgraph_of(kernels_, inputs_, std::span(sequence_).subspan(begin, end - begin));
    std::vector<int> before(stretch.outside);
    std::iota(before.begin(), before.end(), 0);
    for (const int kernel : early) before.push_back(stretch.node_of[kernel]);
    // One more node reads what is needed after the stretch.
    std::vector<int> after{static_cast<int>(stretch.flow.bytes.size())};
    for (const int kernel : late) after.push_back(stretch.node_of[kernel]);
    stretch.flow.bytes.push_back(0);
    stretch.flow.inputs.emplace_back();
    const auto runs_later = [&](int reader) { return position_[reader] >= end; };
    for (const auto& [kernel, node] : stretch.node_of) {
      if (std::ranges::any_of(readers_[kernel] | std::views::reverse, runs_later))
        stretch.flow.inputs.back().push_back(node);
    }
    Cut found = minimum_cut(stretch.flow, before, after);
    found.before.erase(found.before.begin(), found.before.begin() + stretch.outside);
    found.before.pop_back();
    return found;
  }

  /// Takes a cut of the stretch from `begin` on, and returns the position after it.
  int reorder(int begin, const Cut& cut) {
    const std::span part = std::span(sequence_).subspan(begin, cut.before.size());
    const auto rest =
        std::ranges::stable_partition(part, [&](int kernel) { return cut.before[position_[kernel] - begin]; });
    for (int i = 0; i < std::ssize(part); ++i) position_[part[i]] = begin + i;
    return begin + static_cast<int>(part.size() - rest.size());
  }

 private:
  const std::vector<Kernel>& kernels_;
  std::vector<std::vector<int>> inputs_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> position_;
  Sequence& sequence_;
};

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

CutTree recursive_minimum_cuts(const Graph& graph, const std::vector<Kernel>& kernels, Sequence sequence) {
  CutTree tree{std::move(sequence)};
  StretchCutter cutter(graph, kernels, tree.sequence);
  std::vector<std::pair<int, int>> uncut{{0, static_cast<int>(tree.sequence.size())}};
  while (!uncut.empty()) {
    throw_if_interrupted();
    const auto [begin, end] = uncut.back();
    uncut.pop_back();
    if (end - begin < 2) continue;
    tree.stretches.emplace(begin, end);
    const std::span<const int> part = std::span(tree.sequence).subspan(begin, end - begin);
    const auto cut_leaving = [&](std::size_t eighths) {
      const std::size_t held = std::max<std::size_t>(1, part.size() * eighths / 8);
      return cutter.cut(begin, end, part.first(held), part.last(held));
    };
    // An eighth at each end stays on its side, which keeps the tree shallow. Of equal cuts a central one is best.
    const Cut least = cut_leaving(1);
    const Cut central = cut_leaving(3);
    const int border = cutter.reorder(begin, central.bytes == least.bytes ? central : least);
    uncut.emplace_back(begin, border);
    uncut.emplace_back(border, end);
  }
  return tree;
}

}  // namespace hexfit
