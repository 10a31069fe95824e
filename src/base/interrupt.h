// Cooperative cancellation: a signal handler asks, long loops poll.
#pragma once

#include <exception>

namespace hexfit {

class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

/// Safe to call from a signal handler.
void set_interrupted(bool value) noexcept;
[[nodiscard]] bool interrupted() noexcept;

inline void throw_if_interrupted() {
  if (interrupted()) throw Interrupted{};
}

}  // namespace hexfit
