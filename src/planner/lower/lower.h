// From a simplified graph to kernels: fused steps over tensors with a layout, and views that cost nothing.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "planner/types/policy.h"
#include "target/target.h"

namespace hexfit {

/// Every tensor has its layout, and every output that has elements is computed.
struct Lowered {
  Graph graph;
};

/// The budget decides which normalisations take two passes.
[[nodiscard]] Lowered lower(Graph graph, const Machine& machine, const Policy& policy);

}  // namespace hexfit
