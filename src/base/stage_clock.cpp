#include "base/stage_clock.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <utility>

namespace hexfit {
namespace {

constexpr std::array kStageNames{"import", "simplify", "lower",   "partition", "tile",    "order",
                                 "evict",  "solve",    "address", "check",     "estimate"};
constexpr int kNoStage = -1;

std::array<std::atomic<std::int64_t>, kStageNames.size()> stage_nanoseconds;

void print_stage_times() {
  for (std::size_t i = 0; i < kStageNames.size(); ++i) {
    (void)std::fprintf(stderr, "stage %-9s %8.4f\n", kStageNames[i], static_cast<double>(stage_nanoseconds[i]) / 1e9);
  }
}

/// Charges the time since the last switch to the stage that was running, and returns that stage.
int switch_to(int stage) {
  static const bool wanted = std::getenv("HEXFIT_STAGE_TIMES") != nullptr && std::atexit(print_stage_times) == 0;
  if (!wanted) return kNoStage;
  thread_local int running = kNoStage;
  thread_local std::int64_t since = 0;
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  const std::int64_t now = std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
  if (running != kNoStage) stage_nanoseconds[running] += now - since;
  since = now;
  return std::exchange(running, stage);
}

}  // namespace

StageClock::StageClock(Stage stage) : outer_(switch_to(static_cast<int>(stage))) {}
StageClock::~StageClock() { switch_to(outer_); }

}  // namespace hexfit
