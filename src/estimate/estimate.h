// Prices a plan on its target.
#pragma once

#include "plan/plan.h"

namespace hexfit {

struct Latency {
  double low = 0;  ///< In milliseconds, as are all times here.
  double expected = 0;
  double high = 0;
};

struct Estimate {
  Latency latency;
};

[[nodiscard]] Estimate estimate(const Plan& plan);

}  // namespace hexfit
