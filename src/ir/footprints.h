// What a task reads, seen through views: the one rule that the planner and the checker share.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace hexfit {

struct Read {
  TensorId tensor{};  ///< Never a view.
  Box box;            ///< Never empty.
};

/// Whether this operand is a table in DDR of which a task fetches only the rows chosen at run time.
[[nodiscard]] bool fetched_by_index(const Graph& graph, const Tensor& kernel, int input);

/// Appends the boxes of stored tensors that hold `box` of `tensor`.
void resolve_views(const Graph& graph, TensorId tensor, const Box& box, std::vector<Read>& reads);

/// Appends what a task must find in VTCM: its footprints, but for a table fetched by index, and for operands that
/// are read at the end of a chain which this task does not end.
void task_reads(const Graph& graph, const Tensor& kernel, const Slice& slice, std::vector<Read>& reads);

/// Keeps the order of each tensor's reads.
void sort_by_tensor(std::vector<Read>& reads);

/// Whether it is a convolution with several taps on a signal of one row or column. Such a line cannot be folded over
/// height and width as tokens are, so it fills only one row of each block.
[[nodiscard]] bool slides_along_a_line(const Operator& op);

}  // namespace hexfit
