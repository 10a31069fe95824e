// Cooperative cancellation: a signal handler asks, long loops poll.
#pragma once

#include <atomic>
#include <exception>

namespace hexfit {

class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

inline std::atomic<bool> interrupt_flag{false};

/// Safe to call from a signal handler.
inline void set_interrupted(bool value) noexcept { interrupt_flag.store(value, std::memory_order_relaxed); }
[[nodiscard]] inline bool interrupted() noexcept { return interrupt_flag.load(std::memory_order_relaxed); }

inline void throw_if_interrupted() {
  if (interrupted()) throw Interrupted{};
}

}  // namespace hexfit
