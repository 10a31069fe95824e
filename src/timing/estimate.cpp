#include "timing/estimate.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/stage_clock.h"
#include "ir/graph.h"
#include "timing/simulate.h"

namespace hexfit {
namespace {

double& share_of(TimeShares& shares, const Activity& activity) {
  if (activity.resource == Resource::kLink) return shares.link;
  if (activity.transfer >= 0) return shares.ddr;
  if (activity.resource == Resource::kControl) return shares.overhead;
  return activity.resource == Resource::kMatrix ? shares.matrix : shares.vector;
}

/// Charges every activity on the critical path to its task's layer, or to the layer that waited for it.
void attribute(const Plan& plan, const Playback& playback, Estimate& result) {
  std::unordered_map<std::string_view, std::size_t> rows;
  std::vector<std::size_t> row_of_step;
  row_of_step.reserve(plan.steps.size());
  for (const Task& task : plan.steps) {
    const std::string& layer = layer_name(plan.graph[task.kernel]);
    const auto [row, is_new] = rows.try_emplace(layer, rows.size());
    if (is_new) result.layers.push_back({layer, {}});
    row_of_step.push_back(row->second);
  }
  for (std::int32_t at = playback.last; at >= 0; at = playback.activities[at].cause) {
    const Activity& activity = playback.activities[at];
    share_of(result.time, activity) += activity.end - activity.start;
    if (activity.step < 0 || row_of_step.empty()) continue;
    const std::size_t row = row_of_step[std::min<std::size_t>(activity.step, row_of_step.size() - 1)];
    share_of(result.layers[row].time, activity) += activity.end - activity.start;
  }
}

}  // namespace

std::string_view TimeShares::bound() const {
  const std::array<std::pair<double, std::string_view>, 5> named{
      {{overhead, "overhead"}, {matrix, "matrix"}, {vector, "vector"}, {ddr, "ddr"}, {link, "link"}}};
  return std::ranges::max_element(named, {}, [](const auto& entry) { return entry.first; })->second;
}

Estimate estimate(const Plan& plan, std::span<const KvCache> caches) {
  return estimate(plan, timing_input(plan, caches));
}

Estimate estimate(const Plan& plan, const TimingInput& input) {
  const StageClock clock(Stage::kEstimate);
  const UnitPrices prices = prices_of(plan.machine.target);
  const Playback playback = simulate(input, prices);
  Estimate result;
  result.latency = with_margins(latency_range(playback), plan.machine.target);
  attribute(plan, playback, result);
  if (!plan.fits()) {
    result.spill_ms = std::max(0.0, playback.duration() - simulate(with_spills_scaled(input, 0), prices).duration());
  }
  result.compute_path_ms = simulate({input.demands, input.steps, {}, {}}, prices).duration();
  return result;
}

}  // namespace hexfit
