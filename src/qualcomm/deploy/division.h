// The parts into which nodes on the CPU divide a graph.
#pragma once

#include <vector>

#include "qualcomm/deploy/deploy.h"
#include "qualcomm/support/runtime_graph.h"

namespace hexfit {

/// All but `cpu_ops`. `on_cpu` goes by the nodes' positions, and `kernels` tells how much work each does.
[[nodiscard]] CpuFallback divide(const support::RuntimeGraph& graph, const std::vector<bool>& on_cpu,
                                 const Graph& kernels);

}  // namespace hexfit
