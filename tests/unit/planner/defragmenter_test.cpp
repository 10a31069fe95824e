#include "planner/address/defragmenter.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "planner/address/addresses.h"
#include "planner/brute_force.h"
#include "planner/residency/residency.h"
#include "planner/workloads.h"

namespace hexfit::placing {
namespace {

Placement placement_of(const Workload& workload, const Timeline& timeline, const Evicted& evicted,
                       const AddressMap& map) {
  return write_placement(workload, {timeline}, {evicted, resident_spans(workload, timeline, evicted), map});
}

TEST(Defragmenter, FullMilpOfAWholeWorkloadReachesTheBruteForceOptimumWithoutMoves) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const Workload workload = testing::random_workload(seed, 6, 5, 8);
    const Memory memory = testing::memory_for(workload, 0.4);
    const Timeline timeline = make_timeline(workload, memory.capacity);
    Solver solver("");
    const Evicted everything(timeline.gaps.size(), 1);
    Defragmenter defragmenter(workload, timeline, everything, memory,
                              {.milps = 1, .milp_pairs = 1000, .milp_nodes = 10'000}, solver);
    const std::optional<Addresses> addresses = defragmenter.solve_whole();
    ASSERT_TRUE(addresses);
    const Placement placement = placement_of(workload, timeline, defragmenter.evicted(), {*addresses});
    EXPECT_EQ(testing::replay(workload, memory, placement), "");
    EXPECT_EQ(placement.traffic.avoidable(), testing::least_avoidable_traffic(workload, memory.capacity.count()));
  }
}

TEST(Defragmenter, FullMilpOnWindowsMayEvictWithinItsAllowance) {
  int evicting = 0;
  for (unsigned seed = 0; seed < 2; ++seed) {
    SCOPED_TRACE(seed);
    const Workload workload = testing::random_workload(seed, 300, 30, 10);
    const Memory memory = testing::memory_for(workload, 0.15);
    const Timeline timeline = make_timeline(workload, memory.capacity);
    const Evicted chosen = quick_residency(workload, memory).evictions.evicted;
    Solver solver("");
    Defragmenter defragmenter(workload, timeline, chosen, memory, {.milps = 15, .milp_pairs = 150, .milp_nodes = 20},
                              solver);
    AddressSweep sweep(resident_spans(workload, timeline, chosen), memory.capacity.count(), Fit::kBySize);
    while (sweep.advance()) {
      if (!defragmenter.solve_window(sweep)) sweep.make_room();
    }
    const Placement placement = placement_of(workload, timeline, defragmenter.evicted(), sweep.map());
    EXPECT_EQ(testing::replay(workload, memory, placement), "");
    EXPECT_LE(placement.traffic.total(), 1.0025 * count_traffic(workload, timeline, chosen).total());
    evicting += defragmenter.evicted() != chosen ? 1 : 0;
  }
  EXPECT_GT(evicting, 0);
}

}  // namespace
}  // namespace hexfit::placing
