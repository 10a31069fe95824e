// Gives each computed tensor a layout, and turns data movement that keeps blocks whole into views.
#pragma once

#include "ir/graph.h"
#include "planner/types/policy.h"
#include "target/target.h"

namespace hexfit {

/// Inputs, weights and outputs are flat, as they are in DDR. A run of reshapes, transposes and slices that breaks
/// blocks is one copy, made by its last operator.
[[nodiscard]] Graph choose_layouts(Graph graph, const Target& target, const Policy& policy);

}  // namespace hexfit
