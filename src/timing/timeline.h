// Places a plan's steps in time and in the model, for the estimate, the trace and the report to agree on.
#pragma once

#include <cstddef>
#include <vector>

#include "ir/graph.h"
#include "timing/simulate.h"

namespace hexfit {

/// The tensor whose layer is charged for a kernel's time: the kernel, unless it is a copy that makes a slow view real,
/// which goes by that view's name.
[[nodiscard]] const Tensor& to_blame(const Graph& graph, TensorId kernel);

/// Step `s` lasts from edge `s` to edge `s + 1`, in milliseconds. That includes its wait for transfers, and for the
/// last step the stores that end the call. Stays that share an address share no step, so they never overlap in this
/// time.
[[nodiscard]] std::vector<double> step_edges(const Playback& playback, std::size_t steps);

}  // namespace hexfit
