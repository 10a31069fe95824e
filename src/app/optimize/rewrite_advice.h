// For `advise`: what `optimize` would gain, and the least change that meets a limit on the time.
#pragma once

#include "app/optimize/optimizer.h"
#include "app/study/advice.h"

namespace hexfit {

struct RewriteAdvice {
  std::string name;  ///< Of its one rewrite; or "all" for what the search chooses.
  std::string what;
  rewrite::Recipe recipe;
  std::string command;
  double ms = 0;
  double speedup = 1;
  bool changes_io = false;
};

/// Quickest first. Empty for a model that cannot be rewritten. `now` answers `settings`.
[[nodiscard]] std::vector<RewriteAdvice> advise_rewrites(const Settings& settings, const Answer& now);

struct LeastChange {
  std::string what;
  std::string command;
  double ms = 0;
};

/// Settings come before rewrites, those before other inputs and outputs, and those before any loss of accuracy. Nothing
/// if no change is quick enough.
[[nodiscard]] std::optional<LeastChange> least_change(const Settings& settings, const Answer& now,
                                                      const std::vector<Trial>& trials,
                                                      const std::vector<RewriteAdvice>& rewrites, double most_ms);

}  // namespace hexfit
