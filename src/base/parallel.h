// Independent jobs on several threads.
#pragma once

#include <cstddef>
#include <functional>

namespace hexfit {

/// The processors that this process may use.
[[nodiscard]] int available_threads();

/// Calls `job(0)` to `job(count - 1)` on up to `threads` threads (0: all available) and rethrows the exception of
/// the lowest job that threw. Inside another `parallel_for` the jobs run on the calling thread.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& job);

}  // namespace hexfit
