// When each buffer is needed, and what follows from evicting it between two uses.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/types/workload.h"

namespace hexfit::placing {

/// One flag for each gap, or for each choice of a cover: whether it is evicted.
using Evicted = std::vector<std::uint8_t>;

/// The steps between two uses of a buffer in which it need not be in VTCM: `first` to `last` inclusive.
struct Gap {
  std::int32_t buffer = 0;
  std::int32_t first = 0;
  std::int32_t last = 0;
};

/// The steps `first` to `last` inclusive, in which a buffer is in VTCM without a break.
struct Span {
  std::int32_t buffer = 0;
  std::int32_t first = 0;
  std::int32_t last = 0;
  std::int64_t size = 0;
};

/// The traffic that evicting a buffer causes.
struct EvictionCost {
  std::int64_t each = 0;  ///< For each gap.
  std::int64_t once = 0;  ///< However many gaps are evicted.
  bool spills = false;
};

[[nodiscard]] EvictionCost eviction_cost(const Buffer& buffer);

struct Timeline {
  std::vector<Span> lives;         ///< Of the buffers that are used, by first step, if nothing is evicted.
  std::vector<Gap> gaps;           ///< By last step.
  std::vector<std::int64_t> load;  ///< What each step holds if nothing is evicted.
};

/// A step holds its task's buffers and, if they fit in `capacity` beside those, all that the next task reads.
[[nodiscard]] Timeline make_timeline(const Workload& workload, Bytes capacity);

/// The most that one step holds on a timeline with room for everything.
[[nodiscard]] std::int64_t peak_without_eviction(const Workload& workload);

/// The lives with the evicted gaps cut out, by first step.
[[nodiscard]] std::vector<Span> resident_spans(const Workload& workload, const Timeline& timeline,
                                               const Evicted& evicted);

[[nodiscard]] Traffic count_traffic(const Workload& workload, const Timeline& timeline, const Evicted& evicted);
[[nodiscard]] Traffic count_traffic(const Workload& workload, const std::vector<Span>& spans);

/// The most that the spans hold at one step.
[[nodiscard]] std::int64_t peak_of(const std::vector<Span>& spans, std::size_t steps);
/// What they hold at each.
[[nodiscard]] std::vector<std::int64_t> load_of(const std::vector<Span>& spans, std::size_t steps);

}  // namespace hexfit::placing
