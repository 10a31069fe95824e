#include "plan/cores.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>

#include "plan/plans.h"
#include "planner/cores/labels.h"

namespace hexfit {
namespace {

TEST(Cores, SharesAreWholeBlocksWithTheLargerFirst) {
  // 37 rows from row 100 are five blocks of 8, the last of them short: 2 + 1 + 1 + 1.
  const Tensor tensor{.shape = {200}, .layout = {{8}}};
  const Box rows{{100}, {137}};
  EXPECT_EQ(share(tensor, rows, 0, 4, 0), (Box{{100}, {116}}));
  EXPECT_EQ(share(tensor, rows, 0, 4, 1), (Box{{116}, {124}}));
  EXPECT_EQ(share(tensor, rows, 0, 4, 3), (Box{{132}, {137}}));
  EXPECT_TRUE(share(tensor, rows, 0, 8, 5).empty());
}

TEST(Cores, ARunMovesTheBytesPlannedBetweenCores) {
  for (const int cores : {2, 3, 4}) {
    const Plan plan = planned(48 * kKiB, cores);
    const RunResult result = run_plan(plan, inputs_for(plan));
    EXPECT_GT(result.inter_core, 0);
    EXPECT_EQ(result.inter_core, plan.traffic.inter_core);
    EXPECT_EQ(result.read_total, plan.traffic.read_total());
    EXPECT_EQ(result.write_total, plan.traffic.write_total());
  }
}

TEST(Cores, TheCheapestLabelsOfAChainEqualBruteForce) {
  constexpr int kNodes = 6;
  constexpr int kLabels = 3;
  std::mt19937 random(1);
  const auto costs = [&](int count) {
    std::vector<double> values(count);
    for (double& value : values) value = static_cast<double>(random() % 100);
    return values;
  };
  for (int trial = 0; trial < 30; ++trial) {
    LabelProblem problem;
    for (std::size_t node = 0; node < kNodes; ++node) {
      problem.nodes.push_back(costs(kLabels));
      if (node > 0) problem.edges.push_back({node - 1, node, costs(kLabels * kLabels)});
    }
    double least = std::numeric_limits<double>::infinity();
    for_each_point(Box::whole(Dims::filled(kNodes, kLabels)), [&](const Dims& labels) {
      least = std::min(least, total_cost(problem, {labels.begin(), labels.end()}));
    });
    EXPECT_EQ(total_cost(problem, cheapest_labels(problem)), least);
  }
}

}  // namespace
}  // namespace hexfit
