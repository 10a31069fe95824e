// The longest-lifetime-first backtracking allocator, on the target's grid of blocks.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "planner/residency/timeline.h"
#include "planner/types/memory.h"

namespace hexfit::placing {

/// (d0, d1, d2): VTCM is a stack of planes of `Memory::grid` blocks, and a buffer is a run of blocks in row-major
/// order.
using BlockCoordinates = std::array<std::int64_t, 3>;

[[nodiscard]] BlockCoordinates coordinates_of(std::int64_t address, const Memory& memory);
[[nodiscard]] std::int64_t address_of(const BlockCoordinates& at, const Memory& memory);

/// One address for each span, or nothing if none was found within `budget`, which counts the nodes of the search and
/// the neighbours that each looks at.
[[nodiscard]] std::optional<std::vector<std::int64_t>> allocate_longest_first(std::span<const Span> spans,
                                                                              const Memory& memory,
                                                                              std::int64_t budget);

}  // namespace hexfit::placing
