// Furthest-next-use eviction, weighted by what an eviction costs.
#pragma once

#include "planner/residency/cover.h"

namespace hexfit::placing {

/// Adds evictions to `evicted` until every row is met, then takes back those that turn out needless.
[[nodiscard]] Evicted evict_furthest(const Cover& cover, Evicted evicted);

[[nodiscard]] inline Evicted evict_furthest(const Cover& cover) {
  return evict_furthest(cover, Evicted(cover.choices.size()));
}

}  // namespace hexfit::placing
