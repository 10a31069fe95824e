#include "planner/residency/relaxation.h"

#include <gtest/gtest.h>

#include <random>

#include "planner/residency/cover.h"
#include "planner/residency/range_min.h"
#include "planner/workloads.h"

namespace hexfit::placing {
namespace {

std::int64_t final_bound(const Cover& cover, std::size_t whole_choices) {
  Solver solver;
  Relaxation relaxation(cover, whole_choices);
  for (int round = 0; round < 6; ++round) relaxation.refine(solver);
  return lagrangian_bound(cover, relaxation.solution().prices);
}

TEST(Relaxation, BoundTakesPartOfAChoice) {
  // Three bytes must go: two at a price of 1, and one of four at a price of 2.
  const Cover cover{.excess = {3}, .choices = {{0, 1, 2, 2}, {0, 1, 4, 8}, {0, 1, 1, 5}}};
  EXPECT_EQ(final_bound(cover, 100), 2 * 1 + 1 * 2);
}

TEST(Relaxation, WindowsGiveABoundNearThatOfTheWhole) {
  const Workload workload = testing::random_workload(1, 1500, 8, 40);
  const Bytes capacity = testing::memory_for(workload, 0.3).capacity;
  const Cover cover = make_cover(workload, make_timeline(workload, capacity), capacity).cover;
  const std::int64_t whole = final_bound(cover, cover.choices.size());
  const std::int64_t windowed = final_bound(cover, 0);
  EXPECT_LE(windowed, whole);
  EXPECT_GT(windowed, whole * 0.95);
  EXPECT_LE(whole, cost_of(cover, evict_furthest(cover)));
}

TEST(RangeMin, AgreesWithAPlainArray) {
  std::mt19937 random(1);
  for (const std::size_t size : {1, 2, 6, 7, 30}) {
    std::vector<std::int64_t> plain(size, 5);
    RangeMin tree(plain);
    for (int round = 0; round < 200; ++round) {
      const std::size_t begin = random() % size;
      const std::size_t end = begin + 1 + random() % (size - begin);
      ASSERT_EQ(tree.least(begin, end), *std::min_element(&plain[begin], plain.data() + end));
      const std::int64_t amount = static_cast<int>(random() % 21) - 10;
      tree.add(begin, end, amount);
      for (std::size_t i = begin; i < end; ++i) plain[i] += amount;
    }
  }
}

}  // namespace
}  // namespace hexfit::placing
