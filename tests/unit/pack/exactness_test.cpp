// The packer, and each exact method alone, against a search of every offset.
#include <gtest/gtest.h>

#include <array>
#include <optional>

#include "instances.h"
#include "pack/method.h"
#include "pack/pack.h"

namespace hexfit::pack {
namespace {

using Memory = std::array<std::uint64_t, kTimes>;  // A bit for each byte.
constexpr int kTallest = 63;

Memory footprint(const Buffer& buffer) {
  Memory bits{};
  for (auto time = buffer.lower; time < buffer.upper; ++time) bits[time] = (1ULL << buffer.size) - 1;
  for (const Gap& gap : buffer.gaps) {
    for (auto time = gap.lower; time < gap.upper; ++time) {
      bits[time] = (1ULL << gap.window_upper) - (1ULL << gap.window_lower);
    }
  }
  return bits;
}

bool fits_somehow(std::span<const Buffer> buffers, std::int64_t capacity, const Memory& taken = {}) {
  if (buffers.empty()) return true;
  const Buffer& buffer = buffers.front();
  if (buffer.lower == buffer.upper) return fits_somehow(buffers.subspan(1), capacity, taken);
  const Memory bits = footprint(buffer);
  for (std::int64_t offset = 0; offset + buffer.size <= capacity; offset += buffer.alignment) {
    if (buffer.pin.value_or(offset) != offset) continue;
    Memory next = taken;
    std::uint64_t shared = 0;
    for (int time = 0; time < kTimes; ++time) {
      shared |= taken[time] & bits[time] << offset;
      next[time] |= bits[time] << offset;
    }
    if (shared == 0 && fits_somehow(buffers.subspan(1), capacity, next)) return true;
  }
  return false;
}

std::optional<std::int64_t> least_height(std::vector<Buffer> buffers) {
  std::ranges::stable_sort(buffers, {}, [](const Buffer& buffer) { return std::pair(!buffer.pin, -buffer.size); });
  for (std::int64_t capacity = 0; capacity <= kTallest; ++capacity) {
    if (fits_somehow(buffers, capacity)) return capacity;
  }
  return std::nullopt;
}

void expect_minimal_conflict(const std::vector<Buffer>& buffers, const Result& result, std::int64_t capacity) {
  std::vector<Buffer> conflict;
  conflict.reserve(result.conflict.size());
  for (const std::size_t index : result.conflict) conflict.push_back(buffers[index]);
  EXPECT_FALSE(fits_somehow(conflict, capacity));
  if (result.max_load > capacity) return;  // Then it is minimal for one instant only.
  for (std::size_t index = 0; index < conflict.size(); ++index) {
    std::vector<Buffer> rest = conflict;
    rest.erase(rest.begin() + index);
    EXPECT_TRUE(fits_somehow(rest, capacity));
  }
}

void expect_exact(const std::vector<Buffer>& buffers) {
  const std::optional<std::int64_t> least = least_height(buffers);
  const Result lowest = pack(buffers, {.steps = 0, .explain = true});
  if (!least) {
    ASSERT_EQ(lowest.status, Status::kImpossible);
    expect_minimal_conflict(buffers, lowest, kTallest);
    return;
  }
  ASSERT_EQ(lowest.status, Status::kPacked);
  ASSERT_EQ(lowest.height, *least);
  ASSERT_EQ(lowest.lower_bound, *least);
  ASSERT_EQ(find_fault(buffers, lowest.offsets, least), std::nullopt);

  const Result snug = pack(buffers, {.capacity = least, .steps = 0});
  ASSERT_EQ(snug.status, Status::kPacked);
  ASSERT_EQ(find_fault(buffers, snug.offsets, least), std::nullopt);
  if (*least == 0) return;
  const Result tight = pack(buffers, {.capacity = *least - 1, .steps = 0, .explain = true});
  ASSERT_EQ(tight.status, Status::kImpossible);
  expect_minimal_conflict(buffers, tight, *least - 1);
}

Features features_of(int seed) { return {(seed & 1) != 0, (seed & 2) != 0, (seed & 4) != 0, (seed & 8) != 0}; }

TEST(Exactness, FeasibilityAndLeastHeightEqualBruteForce) {
  for (int seed = 0; seed < 4000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    expect_exact(tiny_instance(random, 2 + random.below(7), features_of(seed)));
  }
}

// In `pack` a greedy pass often finds the optimum first, which would hide a search that prunes too much.
TEST(Exactness, TwoUnrelatedSearchesAgreeAtEveryHeight) {
  int proofs_above_the_bound = 0;
  for (int seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::vector<Buffer> buffers = tiny_instance(random, 6 + random.below(5), features_of(seed % 8));
    for (Buffer& buffer : buffers) buffer.upper += 1;  // So that each one holds something.
    const Problem problem = make_problem(buffers);
    const Interference interference(problem);
    const auto search = make_exact_search(problem, interference, seed, false);  // It carries its nogoods downwards.
    const auto disjunctive = make_disjunctive_search(problem, interference);
    for (std::int64_t target = problem.lower_bound + 6; target >= problem.lower_bound; --target) {
      const Outcome outcome = search->run({target, INT64_MAX, {}, Deadline()});
      if (!outcome.impossible) {
        ASSERT_EQ(find_fault(buffers, outcome.packing.of_item, target), std::nullopt);
        continue;
      }
      const Outcome second_opinion = disjunctive->run({target, 20'000, {}, Deadline()});
      ASSERT_TRUE(second_opinion.packing.of_item.empty());
      proofs_above_the_bound += second_opinion.impossible ? 1 : 0;
      break;
    }
  }
  EXPECT_GT(proofs_above_the_bound, 500);
}

TEST(Exactness, NoJigsawIsCalledImpossible) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t height = seed % 2 == 0 ? 40 : 1'000'000'007;
    const std::vector<Buffer> buffers = jigsaw(random, 50, 6, height);
    const Result result = pack(buffers, {.capacity = height});
    ASSERT_EQ(result.status, Status::kPacked);
    ASSERT_EQ(find_fault(buffers, result.offsets, height), std::nullopt);
  }
}

}  // namespace
}  // namespace hexfit::pack
