// From a simplified graph to kernels: fused steps over tensors with a layout, and views that cost nothing.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "planner/types/policy.h"
#include "target/target.h"

namespace hexfit {

/// `capacity` decides which normalisations take two passes. Every output that has elements comes out computed.
[[nodiscard]] Graph lower(Graph graph, const Target& target, std::int64_t capacity, const Policy& policy);

}  // namespace hexfit
