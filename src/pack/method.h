// The methods that look for a packing, and what they have in common.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/interrupt.h"
#include "pack/interference.h"
#include "pack/problem.h"

namespace hexfit::pack {

class Deadline {
 public:
  explicit Deadline(std::optional<std::chrono::duration<double>> timeout = {}) : timeout_(timeout) {}

  /// Throws if the user has interrupted.
  [[nodiscard]] bool passed() const {
    throw_if_interrupted();
    return timeout_ && left()->count() <= 0;
  }

  [[nodiscard]] std::optional<std::chrono::duration<double>> left() const {
    if (!timeout_) return std::nullopt;
    return *timeout_ - (std::chrono::steady_clock::now() - start_);
  }

 private:
  std::optional<std::chrono::duration<double>> timeout_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// SplitMix64. The standard distributions differ between libraries, and results must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  int below(int bound) { return static_cast<int>(next() % bound); }

 private:
  std::uint64_t state_;
};

struct Goal {
  std::int64_t target;  ///< The height to reach.
  std::int64_t steps;   ///< Stop at the first chance after so many.
  const Offsets& best;  ///< The lowest packing so far; it may be empty.
  const Deadline& deadline;
};

struct Outcome {
  Offsets packing;          ///< Empty if none was found. A heuristic's may miss the target.
  bool impossible = false;  ///< The target is proven out of reach.
  std::int64_t steps = 0;
};

/// Works on one problem in turns, and keeps what it learns from one turn to the next.
class Method {
 public:
  virtual ~Method() = default;
  virtual Outcome run(const Goal& goal) = 0;
};

/// For any problem whose pins do not collide. Each turn makes at least one pass, and so gives a packing.
[[nodiscard]] std::unique_ptr<Method> make_greedy(const Problem& problem, int seed);

/// Complete unless the problem has overhangs: it fills those in, and then never reports "impossible".
/// If `guided`, it prefers to put items where the best packing has them.
[[nodiscard]] std::unique_ptr<Method> make_exact_search(const Problem& problem, const Interference& interference,
                                                        int seed, bool guided);

/// Complete for every problem, but quick only for some tens of items.
[[nodiscard]] std::unique_ptr<Method> make_disjunctive_search(const Problem& problem, const Interference& interference);

}  // namespace hexfit::pack
