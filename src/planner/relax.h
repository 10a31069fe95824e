// `--precision relax`: float32 where it fits, and a narrower float only for tensors that would otherwise spill.
#pragma once

#include <functional>

#include "passes/precision.h"
#include "plan/plan.h"
#include "planner/types/planned.h"

namespace hexfit {

/// Plans `graph`, then again with its spilled tensors cast, for as long as that cuts traffic. The cast is the last
/// step of the task that writes the tensor. Without relaxed nodes this is just `plan_graph(graph)`.
[[nodiscard]] Planned<Plan> plan_with_casts(const Graph& graph, const PrecisionOptions& precision,
                                            const std::function<Planned<Plan>(const Graph&)>& plan_graph);

}  // namespace hexfit
