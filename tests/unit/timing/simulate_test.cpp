// Tiny inputs whose times can be worked out by hand.
#include "timing/simulate.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "timing/round_chip.h"

namespace hexfit {
namespace {

/// Builds a timing input in milliseconds of the round chip.
class Sketch {
 public:
  Sketch& task(double matrix_ms, double vector_ms = 0, double link_ms = 0) {
    UnitCounts demand = exchange_demand(static_cast<std::int64_t>(link_ms * kMegabyte), 0, 1);
    demand[Term::kMac + Arithmetic::kInt8] = matrix_ms * 1e9;
    demand[Term::kElement + Arithmetic::kInt8 + VectorClass::kReduction] = vector_ms * 1e8;
    input.steps.push_back(add(demand));
    return *this;
  }
  Sketch& read(double megabytes, int release, int wait, Payload payload = Payload::kActivations, int receivers = 1) {
    const auto bytes = static_cast<std::int64_t>(megabytes * kMegabyte);
    input.reads.push_back({add(transfer_demand(bytes, payload, receivers)), release, wait, transfers_++});
    return *this;
  }
  Sketch& spill(double megabytes, int release, int wait) {
    const auto bytes = static_cast<std::int64_t>(megabytes * kMegabyte);
    input.others.push_back({add(transfer_demand(bytes, Payload::kActivations, 1)), release, wait, transfers_++, true});
    return *this;
  }
  [[nodiscard]] Latency on(const Target& chip) const { return latency_range(simulate(input, prices_of(chip))); }

  TimingInput input;

 private:
  std::int32_t add(const UnitCounts& demand) {
    input.demands.push_back(demand);
    return static_cast<std::int32_t>(input.demands.size()) - 1;
  }
  std::int32_t transfers_ = 0;
};

constexpr double kTolerance = 1e-9;

TEST(Simulate, LowIsTheBusiestResourceAndHighIsTheSum) {
  // The second read hides behind the first task; the first read hides behind nothing.
  const Latency latency = Sketch().read(2, 0, 0).task(5).read(3, 0, 1).task(1, 4).on(round_chip());
  EXPECT_NEAR(latency.low, 5 + 1, kTolerance);
  EXPECT_NEAR(latency.expected, 2 + 5 + 1 + 4, kTolerance);
  EXPECT_NEAR(latency.high, 2 + 5 + 3 + 1 + 4, kTolerance);
}

TEST(Simulate, TheMarginsStartHalfwayToPerfectOverlapAndFromNoOverlap) {
  Target chip = round_chip();
  chip.speeds.low_margin = 0.5;
  chip.speeds.high_margin = 2;
  const Latency latency = with_margins({4, 9, 10}, chip);
  EXPECT_NEAR(latency.low, 6 * 0.5, kTolerance);
  EXPECT_NEAR(latency.expected, 9, kTolerance);
  EXPECT_NEAR(latency.high, 10 * 2, kTolerance);
}

TEST(Simulate, PerfectOverlapReachesLow) {
  const Latency latency = Sketch().task(4).read(3, 0, 1).task(2).on(round_chip());
  EXPECT_NEAR(latency.expected, 4 + 2, kTolerance);
  EXPECT_NEAR(latency.low, latency.expected, kTolerance);
}

TEST(Simulate, NoOverlapReachesHigh) {
  const Latency latency = Sketch().read(1, 0, 0).task(4).read(3, 1, 1).task(2).spill(5, 2, 2).on(round_chip());
  EXPECT_NEAR(latency.expected, 1 + 4 + 3 + 2 + 5, kTolerance);
  EXPECT_NEAR(latency.high, latency.expected, kTolerance);
}

TEST(Simulate, TwoTransfersContendForDdr) {
  // Either would hide behind the 4 ms task; together they overrun it by 2 ms.
  EXPECT_NEAR(Sketch().task(4).read(3, 0, 1).task(1).on(round_chip()).expected, 4 + 1, kTolerance);
  EXPECT_NEAR(Sketch().task(4).read(3, 0, 1).spill(3, 0, 1).task(1).on(round_chip()).expected, 6 + 1, kTolerance);
}

TEST(Simulate, TheTransferNeededSoonerGoesFirst) {
  // Read first, the spill would hold up the second task until 3 + 1 ms.
  const Latency latency = Sketch().task(1).read(3, 0, 2).spill(1, 0, 1).task(3).task(1).on(round_chip());
  EXPECT_NEAR(latency.expected, 1 + 3 + 1, kTolerance);
}

TEST(Simulate, AnExchangeWaitsForAMulticastOnTheLink) {
  const Target chip = round_chip("link.multicast = true");
  Sketch sketch;
  sketch.task(1).read(4, 0, 2, Payload::kWeights, 2).spill(0.001, 1, 1).task(1, 0, 2).task(1);
  EXPECT_NEAR(sketch.on(chip).expected, 4 + 0.001 + 2 + 1 + 1, kTolerance);
}

TEST(Simulate, MulticastSendsOnceWhatSingleWritesSendToEveryCore) {
  Sketch sketch;
  sketch.read(2, 0, 0, Payload::kWeights, 4).task(1);
  EXPECT_NEAR(sketch.on(round_chip("link.multicast = true")).expected, 2 + 1, kTolerance);
  EXPECT_NEAR(sketch.on(round_chip("link.multicast = false")).expected, 4 * 2 + 1, kTolerance);
}

TEST(Simulate, FastDdrFactorsSpeedUpOnlyTheirOwnBytes) {
  Sketch sketch;
  sketch.read(8, 0, 0, Payload::kWeights).read(8, 0, 0, Payload::kKvCache).read(8, 0, 0).task(1);
  EXPECT_NEAR(sketch.on(round_chip("ddr.weight_factor = 2")).expected, 4 + 8 + 8 + 1, kTolerance);
  EXPECT_NEAR(sketch.on(round_chip("ddr.kv_factor = 4")).expected, 8 + 2 + 8 + 1, kTolerance);
}

TEST(Simulate, ATransferRunsAtItsSlowestPath) {
  // The DMA engine moves 10 MB in a millisecond, however fast DDR is.
  const Latency latency = Sketch().read(10, 0, 0, Payload::kWeights).task(1).on(round_chip("ddr.weight_factor = 100"));
  EXPECT_NEAR(latency.expected, 1 + 1, kTolerance);
}

TEST(Simulate, ScalingSpillsLeavesOtherTransfersAlone) {
  Sketch sketch;
  sketch.read(2, 0, 0).task(1).spill(2, 1, 1);
  const UnitPrices prices = prices_of(round_chip());
  EXPECT_NEAR(simulate(with_spills_scaled(sketch.input, 3), prices).duration(), 2 + 1 + 6, kTolerance);
}

TEST(Simulate, RandomInputsCostTheirCriticalPathAndNeverShareAResource) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const UnitPrices prices = prices_of(round_chip());
  for (int trial = 0; trial < 200; ++trial) {
    Sketch sketch;
    for (int step = 0; step < 12; ++step) {
      sketch.task(below(4), below(4), below(2));
      if (below(2) == 0)
        sketch.read(1 + below(5), step, std::min(12, step + below(4)), Payload::kWeights, 1 + below(2));
      if (below(3) == 0) sketch.spill(1 + below(5), step, std::min(12, step + below(3)));
    }
    const Playback playback = simulate(sketch.input, prices);
    const Busy path = price(critical_demand(sketch.input, playback), prices);
    EXPECT_NEAR(std::accumulate(path.values.begin(), path.values.end(), 0.0), playback.duration(), kTolerance);
    Busy free;
    for (const Activity& activity : playback.activities) {
      EXPECT_GE(activity.start, free[activity.resource]);
      free[activity.resource] = activity.end;
    }
  }
}

}  // namespace
}  // namespace hexfit
