// Where the spans lie.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/residency/timeline.h"

namespace hexfit::placing {

/// Before `step`, a span goes to `address`.
struct Move {
  std::int32_t span = 0;
  std::int32_t step = 0;
  std::int64_t address = 0;
};

struct AddressMap {
  std::vector<std::int64_t> addresses;  ///< Of each span, at its first step.
  std::vector<Move> moves;              ///< In the order in which they happen; a span moves at most once at a step.
};

}  // namespace hexfit::placing
