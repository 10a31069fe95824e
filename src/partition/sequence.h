// Orders of the kernels. Regions are runs of one, so it decides which cuts the search can make.
#pragma once

#include <vector>

#include "partition/kernels.h"

namespace hexfit {

/// Indices of kernels, each after those it reads.
using Sequence = std::vector<int>;

/// Each kernel just before its first reader; a kernel that only writes an output runs as soon as it can.
[[nodiscard]] Sequence depth_first_sequence(const Graph& graph, const std::vector<Kernel>& kernels);

}  // namespace hexfit
