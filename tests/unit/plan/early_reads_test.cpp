#include "planner/address/early_reads.h"

#include <gtest/gtest.h>

#include "plan/check/check.h"
#include "plan/cores.h"
#include "plan/plans.h"
#include "timing/estimate.h"
#include "timing/input.h"

namespace hexfit {
namespace {

TEST(EarlyReads, AFillWaitsForItsSpillHoweverMuchRoomThereIs) {
  HandPlan plan;
  plan.machine.vtcm = Bytes{kMiB};
  const Plan early = start_reads_early(plan, 1);
  EXPECT_EQ(early.transfers[HandPlan::kFillA].issue, 2);
}

TEST(EarlyReads, KeepThePlanValidItsTrafficAndItsOutputs) {
  for (const std::int64_t kib : {48, 96, 200, 512}) {
    for (const int cores : {1, 2}) {
      const Plan late = planned(kib * kKiB, cores, 0);
      const Plan early = start_reads_early(late, 1);
      EXPECT_NO_THROW(check_plan(early)) << kib;
      EXPECT_EQ(early.traffic, late.traffic);
      EXPECT_EQ(output_bytes(early), output_bytes(late));
      EXPECT_LE(estimate(early).latency.expected, estimate(late).latency.expected);
    }
  }
}

TEST(EarlyReads, HoldNoMoreThanTheirShare) {
  const Plan late = planned(512 * kKiB, 1, 0);
  const auto most_early = [&](double share) {
    const Plan plan = start_reads_early(late, share);
    std::vector<std::int64_t> held(plan.steps.size());
    for (const Transfer& read : plan.transfers) {
      for (std::int32_t step = read.issue; read.is_read() && step < read.wait - 1; ++step) {
        held[step] += held_size(plan, plan.stays[read.stay].buffer);
      }
    }
    return std::ranges::max(held);
  };
  EXPECT_EQ(most_early(0), 0);
  EXPECT_LE(most_early(1.0 / 16), 32 * kKiB);
  EXPECT_GT(most_early(1), 32 * kKiB);
}

TEST(EarlyReads, AreTimedOnlyWhereThePlanHasThem) {
  Plan late = planned(512 * kKiB, 1, 0);
  late.machine.target.speeds.ddr.efficiency = 0.05;
  const Plan early = start_reads_early(late, 1);
  EXPECT_LT(estimate(early).latency.expected, estimate(late).latency.expected);
  for (const Plan* plan : {&std::as_const(late), &early}) {
    for (const TimedTransfer& read : timing_input(*plan).reads) {
      EXPECT_EQ(read.release, plan->transfers[read.transfer].issue);
    }
  }
}

}  // namespace
}  // namespace hexfit
