// A plan's simulated timeline, for ui.perfetto.dev.
#pragma once

#include <span>
#include <string>

#include "plan/plan.h"
#include "timing/input.h"

namespace hexfit {

struct TracedPlan {
  std::string title;
  const Plan* plan = nullptr;
  const TimingInput* input = nullptr;
};

/// JSON in the Trace Event format: a process for each plan, and in it a track for each resource.
[[nodiscard]] std::string trace_json(std::span<const TracedPlan> plans);

}  // namespace hexfit
