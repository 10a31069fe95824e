// How full VTCM is as a plan runs.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "plan/cores.h"
#include "plan/plan.h"

namespace hexfit {

/// What these stays hold on one core during each step.
[[nodiscard]] inline std::vector<std::int64_t> bytes_by_step(const Schedule& schedule, std::span<const Stay> stays) {
  std::vector<std::int64_t> bytes(schedule.steps.size() + 1);
  for (const Stay& stay : stays) {
    const std::int64_t size = held_size(schedule, stay.buffer);
    bytes[stay.first] += size;
    bytes[stay.last + 1] -= size;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  bytes.pop_back();
  return bytes;
}

}  // namespace hexfit
