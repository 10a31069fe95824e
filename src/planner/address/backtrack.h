// The recursive backtracking allocator. It searches the target's grid of blocks, for the longest lifetime first.
#pragma once

#include <cstdint>

#include "planner/address/occupancy.h"
#include "planner/types/memory.h"

namespace hexfit::placing {

/// What to do about a span for which the search finds no room.
enum class WhenStuck : std::uint8_t { kGiveUp, kEvict };

/// Returns whether every span has an address. The search for one span tries at most `nodes` positions.
[[nodiscard]] bool allocate_longest_first(Occupancy& occupancy, const Memory& memory, int nodes, WhenStuck when_stuck);

}  // namespace hexfit::placing
