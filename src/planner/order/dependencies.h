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

}  // namespace hexfit
