#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "planner/address/backtrack.h"
#include "planner/address/full_milp.h"
#include "planner/brute_force.h"
#include "planner/workloads.h"

namespace hexfit::placing {
namespace {

using testing::kBlock;

bool collide(const Span& a, std::int64_t at_a, const Span& b, std::int64_t at_b) {
  return a.first <= b.last && b.first <= a.last && at_a < at_b + b.size && at_b < at_a + a.size;
}

bool is_sound(const std::vector<Span>& spans, const std::vector<std::int64_t>& addresses, std::int64_t capacity) {
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    if (addresses[i] < 0 || addresses[i] + spans[i].size > capacity) return false;
    for (std::size_t j = 0; j < i; ++j) {
      if (collide(spans[i], addresses[i], spans[j], addresses[j])) return false;
    }
  }
  return true;
}

/// Tries every address for each span from `addresses.size()` on.
bool can_pack(const std::vector<Span>& spans, const std::vector<std::int64_t>& pins, std::int64_t capacity,
              std::vector<std::int64_t> addresses = {}) {
  const std::size_t next = addresses.size();
  if (next == spans.size()) return true;
  for (addresses.push_back(0); addresses[next] < capacity; addresses[next] += kBlock) {
    if (next < pins.size() && pins[next] >= 0 && pins[next] != addresses[next]) continue;
    if (is_sound(spans, addresses, capacity) && can_pack(spans, pins, capacity, addresses)) return true;
  }
  return false;
}

/// What is left of the spans: first the start of each, then what follows each evicted break.
std::vector<Span> cut(const AddressProblem& problem, const Evicted& evicted) {
  std::vector<Span> spans = problem.spans;
  for (std::size_t i = 0; i < evicted.size(); ++i) {
    if (!evicted[i]) continue;
    const EvictableGap& pause = problem.gaps[i];
    spans.push_back({pause.gap.buffer, pause.gap.last + 1, spans[pause.span].last, spans[pause.span].size});
    spans[pause.span].last = pause.gap.first - 1;
  }
  return spans;
}

/// Two pinned spans at the first step, so that holes, and not only the load, decide what must go.
AddressProblem random_problem(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<std::int32_t>(random() % limit); };
  AddressProblem problem{.most_cost = 1000};
  for (std::int32_t id = 0; id < 6; ++id) {
    const std::int32_t first = id < 2 ? 0 : below(7);
    const std::int32_t length = id < 2 ? 4 + below(4) : below(5);
    problem.spans.push_back({id, first, first + length, (1 + below(id < 2 ? 2 : 3)) * kBlock});
    problem.pins.push_back(id < 2 ? (3 * id + below(2)) * kBlock : -1);
    if (length >= 2) problem.gaps.push_back({id, {id, first + 1, first + length - 1}, 1 + below(9), below(3)});
  }
  return problem;
}

TEST(FullMilp, EqualsBruteForce) {
  const Memory memory{Bytes{7 * kBlock}};
  int forced_by_addresses = 0;
  for (unsigned seed = 0; seed < 80; ++seed) {
    const AddressProblem problem = random_problem(seed);
    std::optional<std::int64_t> least;
    std::int64_t least_by_load = problem.most_cost;
    for (unsigned set = 0; set < 1U << problem.gaps.size(); ++set) {
      Evicted evicted;
      std::int64_t cost = 0;
      for (const EvictableGap& pause : problem.gaps) {
        evicted.push_back(set >> evicted.size() & 1);
        cost += evicted.back() * (pause.cost + pause.store);
      }
      const std::vector<Span> spans = cut(problem, evicted);
      if (std::ranges::max(load_of(spans, 12)) > memory.capacity.count()) continue;
      least_by_load = std::min(least_by_load, cost);
      if ((!least || cost < *least) && can_pack(spans, problem.pins, memory.capacity.count())) least = cost;
    }

    Solver solver;
    const auto solution = solve_full_milp(problem, memory, {.nodes = 100'000, .gap = 0.5}, solver);
    ASSERT_EQ(solution.has_value(), least.has_value()) << "seed " << seed;
    if (!least) continue;
    EXPECT_EQ(solution->cost, *least) << "seed " << seed;
    std::vector<std::int64_t> addresses = solution->starts;
    for (std::size_t i = 0; i < problem.gaps.size(); ++i) {
      if (solution->evicted[i]) addresses.push_back(solution->returns[i]);
    }
    EXPECT_TRUE(is_sound(cut(problem, solution->evicted), addresses, memory.capacity.count())) << "seed " << seed;
    forced_by_addresses += *least > least_by_load ? 1 : 0;
  }
  EXPECT_GT(forced_by_addresses, 5);
}

/// The addresses of spans that are used at their first and last steps.
std::optional<std::vector<std::int64_t>> backtracked(const std::vector<Span>& spans, std::int64_t blocks, int nodes) {
  testing::WorkloadBuilder builder;
  for (const Span& span : spans) builder.buffer(Origin::kWeight, span.size / kBlock);
  for (std::int32_t step = 0; step <= std::ranges::max(spans, {}, &Span::last).last; ++step) {
    std::vector<std::int32_t> reads;
    for (const Span& span : spans) {
      if (step == span.first || step == span.last) reads.push_back(span.buffer);
    }
    builder.task(reads, {});
  }
  Occupancy occupancy(builder.workload, spans);
  if (!allocate_longest_first(occupancy, {Bytes{blocks * kBlock}}, nodes, WhenStuck::kGiveUp)) return std::nullopt;
  return occupancy.result().second.addresses;
}

TEST(Backtracking, RevisesAChoiceThatLeavesNoHole) {
  // Lowest first would put the second span in the middle of three blocks, and leave no two for the third.
  const std::vector<Span> spans{{0, 0, 5, kBlock}, {1, 4, 8, kBlock}, {2, 7, 8, 2 * kBlock}};
  EXPECT_EQ(backtracked(spans, 3, 100), (std::vector<std::int64_t>{0, 2 * kBlock, 0}));
  EXPECT_FALSE(backtracked(spans, 3, 1));
  EXPECT_FALSE(backtracked(spans, 2, 1000));
}

TEST(MakeRoom, ClearsTheCheapestRunAndClosesUpWhatIsInUse) {
  // In 8 blocks: a dear idle buffer, a hole, one in use, a cheap idle one, a hole, and a dear one in use.
  std::vector<Occupant> occupants{{0, 0, 2, 50, true}, {1, 3, 1, 2, false}, {2, 4, 1, 1, true}, {3, 6, 2, 50, false}};
  make_room_for({.span = 4, .size = 3}, occupants, 8);
  std::vector<std::pair<int, std::int64_t>> found;
  found.reserve(occupants.size());
  for (const Occupant& one : occupants) found.emplace_back(one.span, one.address);
  EXPECT_EQ(found, (std::vector<std::pair<int, std::int64_t>>{{0, 0}, {1, 2}, {4, 3}, {3, 6}}));
}

TEST(Placers, EachPlacesTightWorkloadsOnItsOwn) {
  for (const auto& [placer, name] : {std::pair{Placer::kBacktrack, "backtracking"},
                                     {Placer::kMilp, "the full MILP"},
                                     {Placer::kPacker, "the packer"},
                                     {Placer::kSweep, "a sweep"}}) {
    int evicting = 0;
    int moving = 0;
    for (unsigned seed = 0; seed < (placer == Placer::kMilp ? 6 : 40); ++seed) {
      SCOPED_TRACE(std::string(name) + ", seed " + std::to_string(seed));
      const Workload workload = testing::random_workload(seed, 30 + 4 * seed, 3 + seed % 11, 4 + seed);
      const Memory memory = testing::memory_for(workload, (seed % 4) / 8.0);
      const Placement placement = testing::place(workload, memory, Effort::kQuick, placer);
      EXPECT_EQ(testing::replay(workload, memory, placement), "");
      EXPECT_NE(placement.placed_by.find(std::string("addresses by ") + name), std::string::npos);
      EXPECT_EQ(placement.traffic.total() - placement.address_bytes, quick_residency(workload, memory).traffic.total());
      evicting += placement.address_bytes > 0 ? 1 : 0;
      moving += std::ranges::count(placement.transfers, TransferKind::kMove, &Transfer::kind) > 0 ? 1 : 0;
    }
    // The sweep gets past a fragmented step by moves, and the others by evictions.
    EXPECT_EQ(moving > 0, placer == Placer::kSweep) << name;
    EXPECT_EQ(evicting > 0, placer != Placer::kSweep) << name;
  }
}

TEST(Placers, FullMilpOfAWholeWorkloadReachesTheBruteForceOptimum) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const Workload workload = testing::random_workload(seed, 6, 5, 8);
    const Memory memory = testing::memory_for(workload, 0.4);
    const Placement placement = testing::place(workload, memory, Effort::kQuick, Placer::kMilp);
    EXPECT_EQ(placement.placed_by, "evictions and addresses by the full MILP, whole");
    EXPECT_EQ(testing::replay(workload, memory, placement), "");
    EXPECT_EQ(placement.traffic.avoidable(), testing::least_avoidable_traffic(workload, memory.capacity.count()));
  }
}

}  // namespace
}  // namespace hexfit::placing
