#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "base/error.h"
#include "planner/partition/dataflow.h"

namespace hexfit {
namespace {

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

Dataflow random_dataflow(unsigned seed, int nodes, int reach) {
  std::mt19937 random(seed);
  Dataflow flow;
  for (int node = 0; node < nodes; ++node) {
    flow.bytes.push_back(static_cast<int>(random() % 20));
    flow.inputs.emplace_back();
    const int inputs = node == 0 || random() % 10 == 0 ? 0 : 1 + static_cast<int>(random() % 2);
    for (int i = 0; i < inputs; ++i) flow.inputs[node].push_back(node - 1 - random() % std::min(node, reach));
  }
  return flow;
}

bool has(unsigned set, int node) { return (set >> node & 1) != 0; }

/// The live bytes once `set` has run, or kNever if it lacks an input of one of its nodes.
std::int64_t live_after(const Dataflow& flow, unsigned set) {
  unsigned live = 0;
  for (int node = 0; node < flow.bytes.size(); ++node) {
    for (const int input : flow.inputs[node]) {
      if (has(set, node) && !has(set, input)) return kNever;
      if (!has(set, node) && has(set, input)) live |= 1U << input;
    }
  }
  std::int64_t bytes = 0;
  for (int node = 0; node < flow.bytes.size(); ++node) bytes += has(live, node) ? flow.bytes[node] : 0;
  return bytes;
}

std::int64_t peak_of(const Dataflow& flow, const std::vector<int>& order) {
  std::vector<int> unread(order.size());
  for (const auto& inputs : flow.inputs) {
    for (const int input : inputs) ++unread[input];
  }
  std::vector<bool> ran(order.size());
  std::int64_t live = 0;
  std::int64_t peak = 0;
  for (const int node : order) {
    if (ran[node]) return kNever;
    ran[node] = true;
    peak = std::max(peak, live + flow.bytes[node]);
    live += unread[node] > 0 ? flow.bytes[node] : 0;
    for (const int input : flow.inputs[node]) {
      if (!ran[input]) return kNever;
      if (--unread[input] == 0) live -= flow.bytes[input];
    }
  }
  return peak;
}

/// Tries every topological order that continues `set`.
std::int64_t least_peak_by_enumeration(const Dataflow& flow, unsigned set) {
  if (set + 1 == 1U << flow.bytes.size()) return 0;
  const std::int64_t live = live_after(flow, set);
  std::int64_t least = kNever;
  for (int node = 0; live != kNever && node < flow.bytes.size(); ++node) {
    if (has(set, node)) continue;
    least = std::min(least, std::max(live + flow.bytes[node], least_peak_by_enumeration(flow, set | 1U << node)));
  }
  return least;
}

std::vector<int> given_order(const Dataflow& flow) {
  std::vector<int> order(flow.bytes.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

TEST(MinimumCut, ValueWithTwoReadersCountsOnce) {
  const Dataflow fork{{10, 6, 6, 1}, {{}, {0}, {0}, {1, 2}}};
  const Cut cut = minimum_cut(fork, std::array{0}, std::array{3});
  EXPECT_EQ(cut.bytes, 10);  // Not 10 + 10, which would lose to 6 + 6.
  EXPECT_EQ(cut.before, (std::vector{true, false, false, false}));
}

TEST(MinimumCut, EarlyNodeThatNeedsALateOneIsRefused) {
  EXPECT_THROW((void)minimum_cut({{1, 1}, {{}, {0}}}, std::array{1}, std::array{0}), Bug);
}

TEST(MinimumCut, EqualsBruteForce) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Dataflow flow = random_dataflow(seed, 9, 2 + seed % 5);
    const std::array early{static_cast<int>(seed % 4)};
    const std::array late{8, static_cast<int>(5 + seed % 3)};
    const auto separates = [&](unsigned set) { return has(set, early[0]) && !has(set, late[0]) && !has(set, late[1]); };
    std::int64_t least = kNever;
    for (unsigned set = 0; set < 1U << 9; ++set)
      least = separates(set) ? std::min(least, live_after(flow, set)) : least;

    const Cut cut = minimum_cut(flow, early, late);
    unsigned before = 0;
    for (int node = 0; node < 9; ++node) before |= cut.before[node] ? 1U << node : 0;
    EXPECT_TRUE(separates(before)) << seed;
    EXPECT_EQ(cut.bytes, least) << seed;
    EXPECT_EQ(live_after(flow, before), least) << seed;
  }
}

TEST(LeastPeak, FinishesOneWideBranchBeforeStartingAnother) {
  const Dataflow branches{{1, 10, 10, 1, 1, 1}, {{}, {0}, {0}, {1}, {2}, {3, 4}}};
  EXPECT_EQ(peak_of(branches, given_order(branches)), 1 + 10 + 10);
  EXPECT_EQ(peak_of(branches, least_peak_order(branches, 8)), 1 + 10 + 1);
}

TEST(LeastPeak, KeepsTheGivenOrderOnATie) {
  const Dataflow diamond{{4, 3, 2, 1}, {{}, {0}, {0}, {1, 2}}};
  EXPECT_EQ(least_peak_order(diamond, 8), given_order(diamond));
}

TEST(LeastPeak, EqualsBruteForce) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Dataflow flow = random_dataflow(seed, 8, 2 + seed % 5);
    EXPECT_EQ(peak_of(flow, least_peak_order(flow, 70)), least_peak_by_enumeration(flow, 0)) << seed;  // 8 choose 4.
  }
}

TEST(LeastPeak, NarrowBeamOnALargeGraphIsNeverWorse) {
  for (const int beam : {1, 16}) {
    const Dataflow flow = random_dataflow(beam, 3000, 6);
    EXPECT_LE(peak_of(flow, least_peak_order(flow, beam)), peak_of(flow, given_order(flow)));
  }
}

}  // namespace
}  // namespace hexfit
