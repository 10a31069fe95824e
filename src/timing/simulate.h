// Simulates a plan's tasks and transfers on the chip's resources.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "timing/estimate.h"
#include "timing/input.h"
#include "timing/prices.h"

namespace hexfit {

/// One resource, held for one task or transfer.
struct Activity {
  double start = 0;  ///< In milliseconds.
  double end = 0;
  Resource resource = Resource::kControl;
  std::int32_t demand = -1;    ///< -1 for the call itself.
  std::int32_t step = -1;      ///< Its task, or the task that waits for its transfer.
  std::int32_t transfer = -1;  ///< -1 for a task.
  std::int32_t cause = -1;     ///< The activity whose end let it start.
};

struct Playback {
  std::vector<Activity> activities;
  std::int32_t last = 0;  ///< The activity that ends the call.

  [[nodiscard]] double duration() const { return activities[last].end; }
};

/// Tasks run in order, each after the transfers that it waits for. Transfers run one at a time beside them, each as
/// soon as it is released; of two that are ready, the one needed sooner goes first.
[[nodiscard]] Playback simulate(const TimingInput& input, const UnitPrices& prices);

/// `low` is the call plus the busiest resource, as if all overlapped perfectly; `high` has nothing overlap.
[[nodiscard]] Latency latency_range(const Playback& playback);

/// The range that a device's time should lie in, from `latency_range` and the target's margins for its speeds' error.
[[nodiscard]] Latency with_margins(Latency latency, const Target& target);

/// The units on the chain of activities that sets the duration, which is their price. So this is also the duration's
/// gradient with respect to the prices.
[[nodiscard]] UnitCounts critical_demand(const TimingInput& input, const Playback& playback);

struct TracedPlan {
  std::string title;
  const Plan* plan = nullptr;
  const TimingInput* input = nullptr;
};

/// JSON in the Trace Event format: a process for each plan, and in it a track for each resource.
[[nodiscard]] std::string trace_json(std::span<const TracedPlan> plans);

}  // namespace hexfit
