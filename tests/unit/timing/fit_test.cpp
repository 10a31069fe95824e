#include "app/calibrate/fit.h"

#include <gtest/gtest.h>

#include <random>

#include "app/calibrate/calibrate.h"
#include "timing/simulate.h"

namespace hexfit {
namespace {

/// A load and then a task, in mixtures that range over two orders of magnitude.
std::vector<TimingInput> mixed_inputs() {
  std::mt19937 random(3);
  const auto amount = [&](double unit) { return unit * static_cast<double>(1U << (random() % 8)); };
  std::vector<TimingInput> inputs;
  for (int i = 0; i < 60; ++i) {
    UnitCounts task;
    task[Term::kDepthwiseMac + Arithmetic::kInt8] = amount(4e6);
    const UnitCounts load = transfer_demand(static_cast<std::int64_t>(amount(4e5)), Payload::kWeights, 1);
    inputs.push_back({{task, load}, {0}, {{.demand = 1}}, {}});
  }
  return inputs;
}

class Fit : public testing::Test {
 protected:
  [[nodiscard]] std::vector<Timing> timings_of(const Target& chip) const {
    std::vector<Timing> timings;
    timings.reserve(inputs_.size());
    for (const TimingInput& input : inputs_)
      timings.push_back({&input, 0, simulate(input, prices_of(chip)).duration()});
    return timings;
  }
  [[nodiscard]] Target fitted(const std::vector<Timing>& timings) const {
    return fit_timings(std::span(&prior_, 1), timings).applied_to(prior_);
  }
  [[nodiscard]] Target truth() const {
    Target chip = prior_;
    chip.speeds.ddr.efficiency = 0.4;
    chip.speeds.overhead.call_us = 200;
    chip.speeds.depthwise.macs = 500;
    return chip;
  }

  std::vector<TimingInput> inputs_ = mixed_inputs();
  Target prior_ = without_fitted_speeds(find_target("sm8650"));
};

TEST_F(Fit, RecoversTheSpeedsBehindSyntheticTimings) {
  const Target chip = fitted(timings_of(truth()));
  EXPECT_NEAR(chip.speeds.ddr.efficiency, 0.4, 0.01);
  EXPECT_NEAR(chip.speeds.overhead.call_us, 200, 4);
  // Only the product of these two shows in a timing.
  EXPECT_NEAR(chip.speeds.depthwise.macs * chip.speeds.clock_mhz / prior_.speeds.clock_mhz, 500, 10);
  EXPECT_EQ(chip.speeds.vector_cycles.resample, prior_.speeds.vector_cycles.resample);
}

TEST_F(Fit, AFewWildTimingsHardlyMoveIt) {
  std::vector<Timing> timings = timings_of(truth());
  for (int i = 0; i < 5; ++i) timings[i].ms *= 5;
  EXPECT_NEAR(fitted(timings).speeds.ddr.efficiency, 0.4, 0.02);
}

TEST_F(Fit, KeepsValuesPlausibleAndPublishedOnesAsTheyAre) {
  prior_.provenance["overhead.call_us"].basis = "published";
  Target impossible = truth();
  impossible.speeds.ddr.efficiency = 1.3;
  const Target chip = fitted(timings_of(impossible));
  EXPECT_LE(chip.speeds.ddr.efficiency, 0.95);
  EXPECT_EQ(chip.speeds.overhead.call_us, prior_.speeds.overhead.call_us);
}

TEST_F(Fit, AChipWithNoTimingsSharesKernelsButNotItsCallCost) {
  const Calibration calibration = fit_timings(std::span(&prior_, 1), timings_of(truth()));
  const Target relative = calibration.applied_to(without_fitted_speeds(find_target("qcs8275")));
  EXPECT_GT(relative.speeds.depthwise.macs, 1.3 * prior_.speeds.depthwise.macs);
  EXPECT_LT(relative.speeds.overhead.call_us, 150);
}

}  // namespace
}  // namespace hexfit
