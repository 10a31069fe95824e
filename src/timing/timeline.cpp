#include "timing/timeline.h"

#include <algorithm>

#include "timing/slow_forms.h"

namespace hexfit {

const Tensor& to_blame(const Graph& graph, TensorId kernel) {
  for (const Tensor* at = &graph[kernel]; at->op->only_moves_data() && !slow_form(*at->op);) {
    at = &graph[at->inputs[0]];
    if (at->role != Role::kView) break;
    if (slow_form(*at->op)) return *at;
  }
  return graph[kernel];
}

std::vector<double> step_edges(const Playback& playback, std::size_t steps) {
  std::vector<double> edges(steps + 1);
  for (const Activity& activity : playback.activities) {
    if (activity.transfer < 0) edges[activity.step + 1] = activity.end;  // The call is step -1.
  }
  // A step that costs nothing holds no resource.
  for (std::size_t step = 0; step < steps; ++step) edges[step + 1] = std::max(edges[step + 1], edges[step]);
  edges.back() = playback.duration();
  return edges;
}

}  // namespace hexfit
