// Lists the tasks of a tiled graph, with their buffers.
#pragma once

#include "planner/tile/tile.h"

namespace hexfit {

[[nodiscard]] TaskGraph list_tasks(const Graph& graph, const std::vector<Region>& regions, std::vector<Tiling> tilings,
                                   std::int64_t block);

}  // namespace hexfit
