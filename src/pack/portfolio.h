// Several methods on one problem, in rounds. They share results only between rounds, and a round is measured in
// steps, so the number of threads changes nothing but the time taken.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "pack/interference.h"
#include "pack/method.h"

namespace hexfit::pack {

/// What is known of a problem.
struct Progress {
  Offsets best;
  std::int64_t lower_bound = 0;
};

/// The heights worth aiming at. With a fixed capacity they are equal.
struct Targets {
  std::int64_t lowest, highest;
};

class Portfolio {
 public:
  Portfolio(const Problem& problem, const Options& options, const Deadline& deadline);

  /// Whether enough rounds are sure to settle any target.
  [[nodiscard]] bool complete() const;

  /// Spends about `steps` at most, and returns how many.
  std::int64_t run_round(Progress& progress, Targets targets, std::int64_t steps);

 private:
  enum class Kind { kGreedy, kSearch, kGuidedSearch, kDisjunctive };
  struct Lane {
    Kind kind;
    int eighths;  // How far up its target is, from the lowest to the highest.
    int seed;
    std::unique_ptr<Method> method;
    std::int64_t target = -1;
  };

  void add_lane(Kind kind, int eighths);
  [[nodiscard]] std::unique_ptr<Method> make_method(const Lane& lane) const;
  Outcome take_turn(Lane& lane, const Offsets& best, Targets targets, std::int64_t steps) const;

  const Problem& problem_;
  const Deadline& deadline_;
  int threads_;
  bool sparse_;
  std::optional<Interference> interference_;
  std::vector<Lane> lanes_;
  int rounds_ = 0;
};

}  // namespace hexfit::pack
