#include <gtest/gtest.h>

#include <algorithm>

#include "base/interrupt.h"
#include "base/parallel.h"
#include "planner/brute_force.h"
#include "planner/workloads.h"

namespace hexfit::testing {
namespace {

/// `subject` is made or read, and then read after each of two tasks that leave it no room in 8 blocks.
Workload twice_crowded_out(Origin origin) {
  WorkloadBuilder builder;
  const std::int32_t subject = builder.buffer(origin, 4);
  if (origin == Origin::kWeight) {
    builder.task({subject}, {});
  } else {
    builder.task({}, {subject});
  }
  for (int round = 0; round < 2; ++round) {
    builder.task({}, {builder.buffer(Origin::kScratch, 6)});
    builder.task({}, {builder.buffer(Origin::kScratch, 1)});
    builder.task({subject}, {});
  }
  return builder.workload;
}

Placement checked(const Workload& workload, const Memory& memory, Effort effort = Effort::kNormal) {
  Placement placement = place(workload, memory, effort);
  EXPECT_EQ(replay(workload, memory, placement), "");
  EXPECT_LE(placement.bound_bytes, placement.traffic.total());
  return placement;
}

std::vector<std::pair<int, int>> timing(const Placement& placement, TransferKind kind) {
  std::vector<std::pair<int, int>> steps;
  for (const Transfer& transfer : placement.transfers) {
    if (transfer.kind == kind) steps.emplace_back(transfer.issue, transfer.wait);
  }
  return steps;
}

using Timing = std::vector<std::pair<int, int>>;

TEST(Place, ComputedTileEvictedTwiceIsSpilledOnce) {
  const Placement placement = checked(twice_crowded_out(Origin::kComputed), {Bytes{8 * kBlock}});
  EXPECT_EQ(placement.traffic, (Traffic{.spill = 4 * kBlock, .fill = 8 * kBlock}));
  EXPECT_EQ(placement.spill_buffer_bytes, 4 * kBlock);
  EXPECT_EQ(timing(placement, TransferKind::kFill), (Timing{{2, 3}, {5, 6}}));
}

TEST(Place, AccumulatorIsSpilledAtEachEviction) {
  const Placement placement = checked(twice_crowded_out(Origin::kAccumulator), {Bytes{8 * kBlock}});
  EXPECT_EQ(placement.traffic, (Traffic{.spill = 8 * kBlock, .fill = 8 * kBlock}));
  EXPECT_EQ(placement.spill_buffer_bytes, 4 * kBlock);  // The second spill reuses the first one's slot.
}

TEST(Place, WeightsAndOutputsAreRereadNotSpilled) {
  EXPECT_EQ(checked(twice_crowded_out(Origin::kWeight), {Bytes{8 * kBlock}}).traffic,
            (Traffic{.weights = 4 * kBlock, .reread = 8 * kBlock}));
  EXPECT_EQ(checked(twice_crowded_out(Origin::kOutput), {Bytes{8 * kBlock}}).traffic,
            (Traffic{.outputs = 4 * kBlock, .reread = 8 * kBlock}));
}

TEST(Place, OperandArrivesOneTaskEarlyUnlessThereIsNoRoom) {
  WorkloadBuilder builder;
  for (const int blocks : {2, 3, 6}) builder.task({builder.buffer(Origin::kWeight, blocks)}, {});
  EXPECT_EQ(timing(checked(builder.workload, {Bytes{8 * kBlock}}), TransferKind::kLoad),
            (Timing{{0, 0}, {0, 1}, {2, 2}}));
  EXPECT_EQ(placing::peak_without_eviction(builder.workload), (3 + 6) * kBlock);
}

TEST(Place, StoreStartsAfterTheWriteAndEndsWithTheStay) {
  EXPECT_EQ(timing(checked(twice_crowded_out(Origin::kOutput), {Bytes{10 * kBlock}}), TransferKind::kStore),
            (Timing{{1, 7}}));
}

TEST(Place, RereadingWinsATieWithSpilling) {
  WorkloadBuilder builder;
  const std::int32_t weight = builder.buffer(Origin::kWeight, 4);
  const std::int32_t tile = builder.buffer(Origin::kComputed, 2);
  builder.task({weight}, {tile});
  builder.task({}, {builder.buffer(Origin::kScratch, 4)});
  builder.task({}, {});
  builder.task({weight, tile}, {});
  for (const Effort effort : {Effort::kQuick, Effort::kNormal}) {
    EXPECT_EQ(checked(builder.workload, {Bytes{8 * kBlock}}, effort).traffic,
              (Traffic{.weights = 4 * kBlock, .reread = 4 * kBlock}));
  }
}

TEST(Place, EmptyWorkloadMovesNothing) { EXPECT_EQ(checked({}, {Bytes{kBlock}}).traffic.total(), 0); }

TEST(Place, EqualsBruteForceOnSmallWorkloads) {
  int evicting = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Workload workload = random_workload(seed, 8, 7, 8);
    const Memory memory = memory_for(workload, (seed % 4) / 5.0);
    const std::int64_t least = least_avoidable_traffic(workload, memory.capacity.count(), false);
    const Placement placement = checked(workload, memory);
    const bool early = placement.placed_by.find("on demand") == std::string::npos;
    EXPECT_EQ(placement.traffic.avoidable(), least_avoidable_traffic(workload, memory.capacity.count(), early))
        << "seed " << seed;
    EXPECT_EQ(placement.bound_bytes, placement.traffic.compulsory() + least) << "seed " << seed;
    const Placement quick = checked(workload, memory, Effort::kQuick);
    EXPECT_LE(quick.bound_bytes, quick.traffic.compulsory() + least) << "seed " << seed;
    evicting += least > 0 ? 1 : 0;
  }
  EXPECT_GT(evicting, 60);
}

TEST(Place, RandomWorkloadsReplayWithoutFault) {
  std::string methods;
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const Workload workload = random_workload(seed, 20 + 6 * seed, 2 + seed % 11, 4 + seed);
    const Memory memory = memory_for(workload, (seed % 5) / 5.0);
    const Placement quick = checked(workload, memory, Effort::kQuick);
    const Placement normal = checked(workload, memory);
    EXPECT_EQ(quick.traffic, placing::quick_residency(workload, memory).traffic);
    EXPECT_LE(normal.traffic.total(), quick.traffic.total());
    EXPECT_EQ(normal.address_bytes, 0);
    methods += quick.placed_by + normal.placed_by;
  }
  for (const char* method : {"rounded from the LP", "improved by MILP", "backtracking", "the packer on", "moving"}) {
    EXPECT_NE(methods.find(method), std::string::npos) << method << " was never tested";
  }
}

TEST(Place, WhatFitsExactlyEvictsNothing) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Workload workload = random_workload(seed, 100, 9, 30);
    for (const Effort effort : {Effort::kQuick, Effort::kNormal}) {
      EXPECT_EQ(checked(workload, {Bytes{placing::peak_without_eviction(workload)}}, effort).traffic.avoidable(), 0);
    }
  }
}

TEST(Place, IsTheSameOnSeveralThreadsAtOnce) {
  const Workload workload = random_workload(1, 60, 8, 20);
  const Memory memory = memory_for(workload, 0.3);
  std::vector<Placement> placements(3);
  placements[2] = place(workload, memory);
  parallel_for(2, 2, [&](std::size_t i) { placements[i] = place(workload, memory); });
  for (const Placement& placement : placements) {
    EXPECT_EQ(placement.traffic, placements[2].traffic);
    EXPECT_TRUE(std::ranges::equal(placement.stays, placements[2].stays, {}, &Stay::address, &Stay::address));
  }
}

TEST(Place, StopsWhenInterrupted) {
  const Workload workload = random_workload(1, 60, 8, 20);
  const Memory memory = memory_for(workload, 0.3);
  set_interrupted(true);
  EXPECT_THROW((void)place(workload, memory), Interrupted);
  set_interrupted(false);
}

}  // namespace
}  // namespace hexfit::testing
