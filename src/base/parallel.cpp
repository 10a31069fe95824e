#include "base/parallel.h"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/call_files.h"

namespace hexfit {
namespace {

class Pool;

/// One call of `parallel_for`. Its pool's mutex guards the counts and the failure.
struct Batch {
  Pool& pool;
  const Batch* outer;  ///< The batch of the job that made the call, if any.
  const std::function<void(std::size_t)>& job;
  std::size_t count;  ///< Lowered to the first job that threw, so that no later one starts.
  std::size_t next = 0;
  std::size_t running = 0;
  std::exception_ptr failure;

  [[nodiscard]] bool done() const { return next >= count && running == 0; }
  [[nodiscard]] bool within(const Batch& other) const {
    return this == &other || (outer != nullptr && outer->within(other));
  }
};

thread_local const Batch* current_batch = nullptr;

/// The threads of an outermost `parallel_for`, which all the calls inside it share.
class Pool {
 public:
  explicit Pool(int threads) : most_helpers_(threads - 1) {}

  void run(Batch& batch) {
    std::unique_lock lock(mutex_);
    open_.push_back(&batch);
    start_helpers(batch.count - 1);
    changed_.notify_all();
    work(batch, lock);
    std::erase(open_, &batch);
  }

  /// The helpers refer to the outermost batch, so they must end before it does.
  void join_helpers() { helpers_.clear(); }

 private:
  void start_helpers(std::size_t wanted) {
    try {
      for (; wanted > 0 && helpers_.size() < most_helpers_; --wanted) {
        helpers_.emplace_back([this, outermost = open_.front(), files = CallFiles::current] {
          CallFiles::current = files;
          std::unique_lock lock(mutex_);
          work(*outermost, lock);
        });
      }
    } catch (const std::system_error&) {
      most_helpers_ = helpers_.size();  // The system has no more threads; those that there are will do.
    }
  }

  /// Takes only jobs that `awaited` itself waits for, so that its caller is never held up by other work.
  void work(const Batch& awaited, std::unique_lock<std::mutex>& lock) {
    while (!awaited.done()) {
      const auto offers_job = [&](const Batch* batch) { return batch->next < batch->count && batch->within(awaited); };
      const auto found = std::ranges::find_if(open_, offers_job);
      if (found == open_.end()) {
        changed_.wait(lock);
      } else {
        run_next_job(**found, lock);
      }
    }
  }

  void run_next_job(Batch& batch, std::unique_lock<std::mutex>& lock) {
    const std::size_t job = batch.next++;
    ++batch.running;
    lock.unlock();
    const Batch* before = std::exchange(current_batch, &batch);
    std::exception_ptr failure;
    try {
      batch.job(job);
    } catch (...) {
      failure = std::current_exception();
    }
    current_batch = before;
    lock.lock();
    if (failure && job < batch.count) {
      batch.count = job;
      batch.failure = std::move(failure);
    }
    --batch.running;
    if (batch.done()) changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Batch*> open_;  ///< Outer ones first.
  std::size_t most_helpers_;
  std::vector<std::jthread> helpers_;
};

}  // namespace

int available_threads() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return std::max(1, CPU_COUNT(&allowed));
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& job) {
  if (threads <= 0) threads = available_threads();
  if (count <= 1 || threads == 1) {
    for (std::size_t i = 0; i < count; ++i) job(i);
    return;
  }
  Pool own(threads);
  Batch batch{current_batch != nullptr ? current_batch->pool : own, current_batch, job, count};
  batch.pool.run(batch);
  own.join_helpers();
  if (batch.failure) std::rethrow_exception(batch.failure);
}

}  // namespace hexfit
