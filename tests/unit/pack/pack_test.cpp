#include "pack/pack.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "instances.h"

namespace hexfit::pack {
namespace {

// Its max load is 4. In a height of 4, each pair of size 2 splits memory into halves. The first pair forces the small
// buffers 2 and 3 into one half, and the last pair does the same to 2 and 4: at time 2 that half would hold three.
std::vector<Buffer> fragmented(std::int64_t unit = 1) {
  return {{0, 1, 2 * unit}, {0, 2, 2 * unit}, {1, 4, unit},    {1, 3, unit},
          {2, 4, unit},     {3, 5, 2 * unit}, {4, 5, 2 * unit}};
}

TEST(Pack, NothingNeedsNoRoom) {
  EXPECT_EQ(pack({}, {.capacity = 0}).status, Status::kPacked);
  const std::vector<Buffer> buffers{{3, 3, 100}, {0, 9, 0}, {.lower = 2, .upper = 2, .size = 5, .pin = 7}};
  const Result result = pack(buffers, {.capacity = 0});
  EXPECT_EQ(result.status, Status::kPacked);
  EXPECT_EQ(result.offsets, (std::vector<std::int64_t>{0, 0, 7}));
}

TEST(Pack, TheMaxLoadIsNotAlwaysReachable) {
  constexpr std::int64_t kUnit = 1000;
  const Result result = pack(fragmented(kUnit), {});
  EXPECT_EQ(result.max_load, 4 * kUnit);
  EXPECT_EQ(result.height, 5 * kUnit);
  EXPECT_EQ(result.lower_bound, 5 * kUnit);
}

TEST(Pack, AConflictLeavesOutTheBystanders) {
  std::vector<Buffer> buffers = fragmented();
  for (int time = 5; time < 500; ++time) buffers.push_back({time, time + 2, 2});
  EXPECT_EQ(pack(buffers, {.capacity = 4, .explain = true}).conflict, (std::vector<std::size_t>{0, 1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(pack(buffers, {.capacity = 4}).conflict.empty());
}

TEST(Pack, AnOverloadIsExplainedByItsLargestBuffers) {
  const std::vector<Buffer> buffers{{0, 9, 1}, {0, 5, 6}, {6, 9, 7}, {4, 6, 5}};
  EXPECT_EQ(pack(buffers, {.capacity = 10, .explain = true}).conflict, (std::vector<std::size_t>{1, 3}));
}

TEST(Pack, OutOfBudgetIsNotImpossibleAndKeepsASoundLayout) {
  Random random(1);
  const std::vector<Buffer> buffers = jigsaw(random, 300, 10, 1024);
  for (const Options& options :
       {Options{.capacity = 1024, .steps = 1}, Options{.capacity = 1024, .timeout = std::chrono::seconds(0)}}) {
    const Result result = pack(buffers, options);
    EXPECT_EQ(result.status, Status::kOutOfBudget);
    EXPECT_GT(result.height, 1024);
    EXPECT_EQ(find_fault(buffers, result.offsets, result.height), std::nullopt);
  }
  EXPECT_EQ(pack(buffers, {.capacity = 1024}).status, Status::kPacked);
}

TEST(Pack, ThreadsChangeNothing) {
  Random random(2);
  std::vector<Buffer> buffers = jigsaw(random, 400, 30, 1'000'003);
  for (Buffer& buffer : buffers) buffer.alignment = 1 + random.below(3000);
  const Result alone = pack(buffers, {.steps = 300'000, .threads = 1});
  ASSERT_GT(alone.height, alone.lower_bound);  // So every lane had its turns.
  const Result together = pack(buffers, {.steps = 300'000, .threads = 3});
  EXPECT_EQ(together.offsets, alone.offsets);
  EXPECT_EQ(together.steps, alone.steps);
}

TEST(Pack, ALongJigsawIsSolvedWithoutStartingAgainAtEachFailure) {
  Random random(3);
  const std::vector<Buffer> buffers = jigsaw(random, 5000, 10, 1024);
  const Result result = pack(buffers, {.capacity = 1024, .steps = 100 * std::ssize(buffers)});
  ASSERT_EQ(result.status, Status::kPacked);
  EXPECT_EQ(find_fault(buffers, result.offsets, 1024), std::nullopt);
}

TEST(Pack, EqualSizesAreOptimalInOnePass) {
  Random random(4);
  std::vector<Buffer> buffers(5000);
  for (int time = 0; time < 5000; ++time) buffers[time] = {time, time + 1 + random.below(90), 2048};
  const Result result = pack(buffers, {.steps = 1});
  EXPECT_EQ(result.height, result.max_load);
}

TEST(Pack, TinyBuffersAmongHugeOnesDoNotSlowAProof) {
  std::vector<Buffer> buffers = fragmented(1'000'000'000'000);
  for (int time = 0; time < 4; ++time) buffers.push_back({time, time + 2, 1 + time});
  EXPECT_EQ(pack(buffers, {.capacity = 4'900'000'000'000}).status, Status::kImpossible);
}

TEST(Pack, WindowsLetTwoBuffersInterlock) {
  // The first holds its top byte and then its bottom one; the second does the opposite.
  const std::vector<Buffer> buffers{{.upper = 2, .size = 2, .gaps = {{0, 1, 1, 2}, {1, 2, 0, 1}}},
                                    {.upper = 2, .size = 2, .gaps = {{0, 1, 0, 1}, {1, 2, 1, 2}}}};
  EXPECT_EQ(pack(buffers, {}).height, 2);
}

TEST(Pack, HugeSizesWorkOrAreRefused) {
  constexpr std::int64_t kHalf = std::int64_t{1} << 62;
  EXPECT_EQ(pack(std::vector<Buffer>{{INT64_MIN, 0, kHalf}, {0, INT64_MAX, kHalf}}, {}).height, kHalf);
  EXPECT_THROW(static_cast<void>(pack(std::vector<Buffer>{{0, 1, kHalf}, {0, 1, kHalf}}, {})), BadInput);
  EXPECT_THROW(static_cast<void>(pack(std::vector<Buffer>{{0, 1, INT64_MAX}, {0, 1, 1}}, {})), BadInput);
}

TEST(Baseline, AgreesWithThePackerOnTheLeastHeight) {
  for (int seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::vector<Buffer> buffers = tiny_instance(random, 9, {.alignment = true});
    for (Buffer& buffer : buffers) buffer.upper += 1;
    const std::int64_t least = pack(buffers, {.steps = 0}).height;
    ASSERT_EQ(find_fault(buffers, pack_baseline(buffers, {.capacity = least}).offsets, least), std::nullopt);
    ASSERT_EQ(pack_baseline(buffers, {.capacity = least - 1}).status, Status::kImpossible);
  }
}

TEST(Validate, FindsEachKindOfFault) {
  const std::vector<Buffer> buffers{{.upper = 4, .size = 4, .gaps = {{1, 3, 0, 2}}},
                                    {.lower = 1, .upper = 3, .size = 2, .alignment = 2},
                                    {.lower = 4, .upper = 5, .size = 1, .pin = 3}};
  const auto fault = [&](const std::vector<std::int64_t>& offsets) { return find_fault(buffers, offsets, 6); };
  EXPECT_EQ(fault({0, 2, 3}), std::nullopt);
  EXPECT_EQ(fault({1, 2, 3}), "buffers 0 and 1 share bytes at time 1");
  EXPECT_EQ(fault({0, 3, 3}), "the offset 3 of buffer 1 is not aligned");
  EXPECT_EQ(fault({0, 6, 3}), "the offset 6 of buffer 1 exceeds the capacity");
  EXPECT_EQ(fault({0, -2, 3}), "the offset -2 of buffer 1 is negative");
  EXPECT_EQ(fault({0, 2, 0}), "the offset 0 of buffer 2 is not its pin");
  EXPECT_EQ(fault({0, 2}), "2 offsets for 3 buffers");
}

}  // namespace
}  // namespace hexfit::pack
