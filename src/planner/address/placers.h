// The methods that give addresses. Each takes the spans that residency left, by first step.
#pragma once

#include <optional>

#include "planner/address/addresses.h"
#include "planner/address/backtrack.h"
#include "planner/address/vtcm_state.h"

namespace hexfit::placing {

/// What a placer is given.
struct PlacerInput {
  const Workload& workload;
  std::vector<Span> spans;
  Memory memory;
  Effort effort = Effort::kNormal;
};

/// Nothing only if it may give up.
[[nodiscard]] std::optional<Addressed> by_backtracking(const PlacerInput& input, WhenStuck when_stuck);

/// A small workload is solved whole, from its `timeline`, with every eviction open again.
[[nodiscard]] Addressed by_full_milp(const PlacerInput& input, const Timeline& timeline, Solver& solver);

/// All spans at once, if the packer manages that within its budget.
[[nodiscard]] std::optional<Addressed> by_packing_whole(const PlacerInput& input);
[[nodiscard]] Addressed by_packing_windows(const PlacerInput& input);

/// Moves buffers at a fragmented step, unless the packer can rearrange the spans around it. The packer's time follows
/// the pairs of a span and a pinned one, and it gets `repack_pairs` of them in all.
[[nodiscard]] Addressed by_sweep(const PlacerInput& input, Fit fit, std::int64_t repack_pairs = 0);

}  // namespace hexfit::placing
