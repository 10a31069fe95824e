#include "place/place.h"

#include <gtest/gtest.h>

#include "place/workloads.h"

namespace hexfit::testing {
namespace {

TEST(Place, RandomWorkloadsReplayWithoutFault) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const Workload workload = random_workload(seed, 20 + 3 * seed, 2 + seed % 11, 4 + seed);
    const Memory memory = memory_for(workload, (seed % 6) / 5.0);
    const Placement placement = place(workload, memory, {.effort = Effort::kQuick});
    EXPECT_EQ(replay(workload, memory, placement), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace hexfit::testing
