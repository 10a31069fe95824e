#include "plan/check/check.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "base/error.h"
#include "plan/plans.h"

namespace hexfit {
namespace {

using H = HandPlan;

std::string verdict(const Plan& plan) {
  try {
    check_plan(plan);
  } catch (const Unmet& error) {
    return error.what();
  }
  return "valid";
}

void expect_rejected(const Plan& plan, const std::string& reason) {
  EXPECT_NE(verdict(plan).find(reason), std::string::npos) << verdict(plan) << "\nbut expected: " << reason;
}

/// `a` stays on chip and is moved to address 0, in place of its spill and fill.
HandPlan with_move() {
  HandPlan plan;
  plan.transfers[H::kFillA] = {TransferKind::kMove, H::kAAgain, 2, 2};
  plan.transfers.erase(plan.transfers.begin() + H::kSpillA);
  plan.traffic.spill = plan.traffic.fill = plan.spill_buffer_bytes = 0;
  return plan;
}

TEST(Check, AcceptsPlansWrittenByHand) {
  EXPECT_EQ(verdict(HandPlan()), "valid");
  EXPECT_EQ(verdict(with_move()), "valid");
}

TEST(Check, NamesTheStepTheBufferAndTheRuleThatDamageBreaks) {
  const auto drop = [](Plan& p, int transfer) { p.transfers.erase(p.transfers.begin() + transfer); };
  const std::vector<std::pair<std::function<void(Plan&)>, std::string>> damages{
      {[](Plan& p) { p.stays[H::kB].address = 0; }, R"(step 1: tile 0 of "b" at address 0 overlaps tile 0 of "x")"},
      {[](Plan& p) { p.stays[H::kY].address = 6 * kKiB; }, "outside the 6144 bytes of VTCM"},
      {[](Plan& p) { p.stays[H::kX].address = 64; }, "not aligned"},
      {[](Plan& p) { p.stays[H::kX].last = 0; }, R"(step 1: tile 0 of "x" is read, but is not in VTCM)"},
      {[](Plan& p) { p.stays[H::kAAgain].first = 1; }, "a second address"},
      {[&](Plan& p) { drop(p, H::kLoadX); }, "a load or a fill is missing"},
      {[&](Plan& p) { drop(p, H::kFillA); }, R"(step 3: tile 0 of "a" is read, but nothing has brought it)"},
      {[&](Plan& p) { drop(p, H::kSpillA); }, "a spill is missing"},
      {[&](Plan& p) { drop(p, H::kStoreY); }, "never stored"},
      {[](Plan& p) { p.transfers[H::kLoadX].wait = 1; }, "while it is still arriving"},
      {[](Plan& p) { p.transfers[H::kSpillA].wait = 3; }, "leaves VTCM during a transfer"},
      {[](Plan& p) { p.transfers[H::kStoreY].issue = 3; }, "outside its stay"},
      {[](Plan& p) { p.transfers[H::kFillA].spill_offset = 8; }, "does not hold it"},
      {[](Plan& p) { p.transfers[H::kFillA].kind = TransferKind::kLoad; }, "is not in DDR"},
      {[](Plan& p) { p.transfers[H::kSpillA].kind = TransferKind::kStore; }, "not part of an output"},
      {[](Plan& p) { std::swap(p.steps[1], p.steps[2]); }, R"(tile 0 of "b" is read before it is computed)"},
      {[](Plan& p) { p.steps[1] = p.steps[0]; }, "computed twice"},
      {[](Plan& p) { p.steps[0].cell = 1; }, "no such task"},
      {[](Plan& p) { p.tilings[0].tiles.cuts[0].back() -= 1; }, "do not rise from 0 to 512"},
      {[](Plan& p) { p.tilings[1].tasks.cuts[0] = {0, 256, 512}; }, "written by two tasks"},
      {[](Plan& p) { p.spill_buffer_bytes -= 1; }, "outside the 2047 bytes of the spill buffer"},
      {[](Plan& p) { p.spill_buffer_bytes *= 2; }, "4096 bytes for the spill buffer, but they come to 2048"},
      {[](Plan& p) { p.traffic.fill -= 1; }, "2047 bytes for fill, but they come to 2048"},
      {[](Plan& p) { std::swap(p.traffic.weights, p.traffic.inputs); }, "for weights"},
      {[](Plan& p) { p.peak_vtcm_bytes = 4 * kKiB; }, "for the peak"},
      {[](Plan& p) { p.bound_bytes = 4 * 2048 + 1; }, "as a floor"},
  };
  for (const auto& [damage, reason] : damages) {
    HandPlan plan;
    damage(plan);
    expect_rejected(plan, reason);
  }
}

TEST(Check, AMoveMayNotLandOnTheSourceOfALaterOne) {
  // At step 2, a goes from 2 KiB to 0 and b from 4 KiB to 2 KiB, which works in that order only.
  HandPlan plan = with_move();
  plan.stays[H::kB].last = 1;
  plan.stays.push_back({plan.stays[H::kB].buffer, 2 * kKiB, 2, 2});
  std::swap(plan.stays[H::kC].address, plan.stays[H::kY].address);
  plan.transfers.insert(plan.transfers.begin() + 2, {TransferKind::kMove, H::kY + 1, 2, 2});
  EXPECT_EQ(verdict(plan), "valid");
  EXPECT_EQ(output_bytes(plan), output_bytes(HandPlan()));

  std::swap(plan.transfers[1], plan.transfers[2]);
  expect_rejected(plan, R"(overlaps tile 0 of "a")");
  EXPECT_NE(output_bytes(plan), output_bytes(HandPlan()));
}

TEST(Check, TheLinksOfAChainRunInOrder) {
  Plan plan = planned(48 * kKiB);
  const auto link = std::find_if(plan.steps.begin(), plan.steps.end(), [](const Task& task) { return task.link == 1; });
  ASSERT_NE(link, plan.steps.end());
  std::swap(*link, *std::find_if(plan.steps.begin(), link, [&](const Task& task) {
    return task.kernel == link->kernel && task.cell == link->cell;
  }));
  EXPECT_NE(verdict(plan), "valid");
}

TEST(Check, CountsTheBytesBetweenCoresItself) {
  // Each of two cores computes half of every tensor and sends it to the other's copy: all four tensors travel once.
  HandPlan plan;
  plan.machine.cores = 2;
  for (Tiling& tiling : plan.tilings) tiling.core_axis = 0;
  expect_rejected(plan, "0 bytes for inter_core, but they come to " + std::to_string(4 * 2048));

  // With the tiles halved in the same way, nothing does.
  for (Tiling& tiling : plan.tilings) tiling.stripe_axis = 0;
  EXPECT_EQ(verdict(plan), "valid");
  EXPECT_EQ(output_bytes(plan), output_bytes(HandPlan()));

  // A core that computes all of a tensor must stage the other's halves, and has no scratch for that.
  plan.tilings[1].core_axis = -1;
  expect_rejected(plan, R"(the scratch of step 0 of "a" is needed, but is not in VTCM)");
}

void damage_at_random(Plan& plan, std::mt19937& random) {
  const auto any = [&](auto& list) -> auto& { return list[random() % list.size()]; };
  const int nudge = random() % 2 == 0 ? -1 : 1;
  Stay& stay = any(plan.stays);
  Transfer& transfer = any(plan.transfers);
  Tiling& tiling = any(plan.tilings);
  const std::vector<std::function<void()>> damages{
      [&] { stay.address += nudge * plan.machine.target.chip.block.bytes; },
      [&] { stay.address = any(plan.stays).address; },
      [&] { stay.first += nudge; },
      [&] { stay.last += nudge; },
      [&] { stay.buffer.cell += nudge; },
      [&] { transfer.issue += nudge; },
      [&] { transfer.wait += nudge; },
      [&] { transfer.stay += nudge; },
      [&] { transfer.spill_offset = any(plan.transfers).spill_offset; },
      [&] { transfer.kind = any(plan.transfers).kind; },
      [&] { std::swap(any(plan.steps), any(plan.steps)); },
      [&] { any(plan.steps).link += nudge; },
      [&] { tiling.stripe_axis += nudge; },
      [&] { tiling.core_axis += nudge; },
  };
  any(damages)();
}

TEST(Check, WhateverDamageItAcceptsLeavesTheOutputsUnchanged) {
  constexpr int kMostRuns = 40;
  for (const int cores : {1, 2}) {
    const Plan valid = planned(48 * kKiB, cores);
    ASSERT_GT(valid.traffic.spill, 0);
    const std::vector<std::string> expected = output_bytes(valid);
    std::mt19937 random(cores);
    int rejected = 0;
    for (int runs = 0; runs < kMostRuns;) {
      Plan plan = valid;
      damage_at_random(plan, random);
      if (verdict(plan) != "valid") {
        ++rejected;
        continue;
      }
      ++runs;
      EXPECT_TRUE(output_bytes(plan) == expected) << cores << " cores, run " << runs;
    }
    EXPECT_GT(rejected, kMostRuns);
  }
}

}  // namespace
}  // namespace hexfit
