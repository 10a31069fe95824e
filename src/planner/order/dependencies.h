// Which tasks wait for which, and the tasks that drive each region.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/tile/tile.h"

namespace hexfit {

struct Dependencies {
  /// For each task: the link before it in its chain, then the writers of what it reads, the latest kernel first.
  Lists needs;
  /// Region by region: the tasks of members that feed no other, pass by pass, then the rest. Tasks that no output
  /// needs are left out.
  std::vector<std::int32_t> drivers;
  std::vector<std::int64_t> bytes;  ///< For each task, what it creates.
};

[[nodiscard]] Dependencies find_dependencies(const TaskGraph& tasks, const std::vector<Region>& regions);

/// In its turn, a wide join would find all its operands waiting. This drives each of its tasks as soon as its own are
/// there, unless it makes more than it reads.
void hoist_wide_joins(const TaskGraph& tasks, Dependencies& dependencies);

}  // namespace hexfit
