#include "app/study/variants.h"

#include <gtest/gtest.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "base/files.h"
#include "base/parallel.h"

namespace hexfit {
namespace {

/// How many threads answer four variants, if each waits until `expected` threads have come.
std::size_t threads_used(const std::string& threads, std::size_t expected) {
  const std::string path = testing::TempDir() + "hexfit_variants_" + threads + ".json";
  write_file(path, R"({"model_type": "llama", "vocab_size": 64, "hidden_size": 64, "intermediate_size": 64,
                       "num_hidden_layers": 1, "num_attention_heads": 2})");
  const std::vector<Settings> variants(4, {{"--threads", threads}, {"--context", "8"}, {"--no-forecast", ""}});
  std::mutex mutex;
  std::condition_variable arrived;
  std::set<std::thread::id> seen;
  answer_variants({path}, variants, [&](std::size_t /*variant*/, const Answer& /*answer*/) {
    std::unique_lock lock(mutex);
    seen.insert(std::this_thread::get_id());
    arrived.notify_all();
    arrived.wait_for(lock, std::chrono::seconds(10), [&] { return seen.size() >= expected; });
  });
  std::remove(path.c_str());
  return seen.size();
}

TEST(Variants, RunOnAsManyThreadsAsAreAskedFor) {
  EXPECT_EQ(threads_used("1", 1), 1);
  EXPECT_EQ(threads_used("2", 2), 2);
}

TEST(Variants, RunOnEveryProcessorByDefault) {
  const std::size_t expected = std::min(available_threads(), 4);
  EXPECT_EQ(threads_used("0", expected), expected);
}

}  // namespace
}  // namespace hexfit
