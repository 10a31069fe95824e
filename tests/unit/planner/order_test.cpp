#include "planner/order/order.h"

#include <gtest/gtest.h>

namespace hexfit {
namespace {

Dependencies graph_of(const std::vector<std::vector<std::int32_t>>& needs, std::vector<std::int32_t> drivers,
                      std::vector<std::int64_t> bytes = {}) {
  bytes.resize(needs.size(), 1);
  Dependencies dependencies{.drivers = std::move(drivers), .bytes = std::move(bytes)};
  for (const auto& list : needs) dependencies.needs.add(list);
  return dependencies;
}

TEST(PriorityBfs, RunsTwoLayersTileByTile) {
  // Tasks 0 to 2 are a layer's tiles, and 3 to 5 the next layer's.
  EXPECT_EQ(priority_bfs(graph_of({{}, {}, {}, {0}, {1}, {2}}, {3, 4, 5})), (Order{0, 3, 1, 4, 2, 5}));
}

TEST(PriorityBfs, BreaksATieInRankByDistanceFromTheDriver) {
  // 3 reads 2 directly, and 0 through 1.
  EXPECT_EQ(priority_bfs(graph_of({{}, {0}, {}, {1, 2}}, {3})), (Order{2, 0, 1, 3}));
}

TEST(PriorityBfs, ThenByDepthInTheBranch) {
  // 2 frees 3 and 4, each one step from the driver. 4 also ends the branch 0 -> 1, so it is the deeper.
  const Dependencies graph = graph_of({{}, {0}, {}, {2}, {1, 2}, {2}, {5}, {6}, {3, 4, 7}}, {8});
  EXPECT_EQ(priority_bfs(graph), (Order{0, 1, 2, 4, 3, 5, 6, 7, 8}));
}

TEST(PriorityBfs, ThenByTheHeaviestBranch) {
  // Two branches of equal length, 0 -> 2 and 1 -> 3, of which the second makes more bytes.
  EXPECT_EQ(priority_bfs(graph_of({{}, {}, {0}, {1}, {2, 3}}, {4}, {1, 1, 1, 9})), (Order{1, 3, 0, 2, 4}));
}

TEST(OnDemand, LeavesOutTasksThatNoDriverNeeds) { EXPECT_EQ(on_demand(graph_of({{}, {}, {1}}, {2})), (Order{1, 2})); }

}  // namespace
}  // namespace hexfit
