#include "base/parallel.h"

#include <gtest/gtest.h>

#include <latch>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace hexfit {
namespace {

TEST(ParallelFor, NestedJobsRunOnceEachOnNoMoreThreadsThanTheOutermostCallAllows) {
  std::vector<int> runs(std::size_t{7} * 5 * 3);
  std::mutex mutex;
  std::set<std::thread::id> threads;
  parallel_for(7, 3, [&](std::size_t a) {
    parallel_for(5, 16, [&](std::size_t b) {
      parallel_for(3, 16, [&](std::size_t c) {
        const std::scoped_lock lock(mutex);
        ++runs[(a * 5 + b) * 3 + c];
        threads.insert(std::this_thread::get_id());
      });
    });
  });
  EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
  EXPECT_LE(threads.size(), 3);
}

TEST(ParallelFor, AThreadWithNothingLeftHelpsTheOtherOnesInnerJobs) {
  for (const std::size_t busy : {0, 1}) {
    std::latch both_started(2);  // Neither inner job can end unless two threads run them at once.
    std::vector<std::thread::id> threads(2);
    parallel_for(2, 2, [&](std::size_t outer) {
      if (outer != busy) return;
      parallel_for(2, 2, [&](std::size_t inner) {
        threads[inner] = std::this_thread::get_id();
        both_started.arrive_and_wait();
      });
    });
    EXPECT_NE(threads[0], threads[1]);
  }
}

TEST(ParallelFor, TheLowestJobsExceptionWinsEvenIfItComesLast) {
  std::latch second_throws(1);
  try {
    parallel_for(2, 2, [&](std::size_t job) {
      if (job == 0) second_throws.wait();
      if (job == 1) second_throws.count_down();
      throw std::runtime_error(std::to_string(job));
    });
    FAIL() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "0");
  }
}

}  // namespace
}  // namespace hexfit
