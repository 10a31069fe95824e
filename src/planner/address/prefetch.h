// How early a plan's reads could start in the room that it leaves in VTCM.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hexfit {

struct PlannedRead {
  std::int32_t issue = 0;     ///< From this step on, its bytes are among those held.
  std::int32_t earliest = 0;  ///< Its data is not in DDR before this step.
  std::int64_t bytes = 0;
};

/// The first step at which each read can start, keeping their order, if step `s` has `room[s]` bytes to spare.
/// `reads` are sorted by issue. Linear time.
[[nodiscard]] std::vector<std::int32_t> earliest_starts(std::span<const PlannedRead> reads,
                                                        std::span<const std::int64_t> room);

}  // namespace hexfit
