// Independent jobs on several threads.
#pragma once

#include <cstddef>
#include <functional>

namespace hexfit {

/// The processors that this process may use.
[[nodiscard]] int available_threads();

/// Calls `job(0)` to `job(count - 1)` on up to `threads` threads (0: all available) and rethrows the exception of
/// the lowest job that threw. A call inside another shares that one's threads: those with nothing left to do
/// help it.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& job);

/// The same for two different jobs.
inline void in_parallel(int threads, const std::function<void()>& first, const std::function<void()>& second) {
  parallel_for(2, threads, [&](std::size_t job) { (job == 0 ? first : second)(); });
}

}  // namespace hexfit
