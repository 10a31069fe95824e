#include "rewrite/repair.h"

#include <optional>

namespace hexfit::rewrite {
namespace {

/// How many steps in a row may show no gain, as when a loop is unrolled into operators that need repairs of their own.
constexpr int kMostStepsWithoutGain = 3;

std::optional<Repaired> after_step(const Repaired& before, const Rewrite* repair, const Context& context) {
  Repaired after{apply_rewrite(*repair, before.network, context), before.steps};
  if (after.network.sites <= before.network.sites) return std::nullopt;
  after.steps.push_back({repair, context.forced, after.network.sites - before.network.sites});
  return after;
}

/// Steps without a gain are tried only when no other is left, so what follows one is its own merit.
Repaired settled(Repaired current, const Recipe& repairs, const Context& context, int steps_without_gain) {
  const auto standing_of = [&](const Repaired& one) { return context.rejections(one.network)->standing; };
  Standing standing = standing_of(current);
  const auto take_if_better = [&](const Repaired& trial) {
    const Standing reached = standing_of(trial);
    if (!reached.is_better_than(standing)) return false;
    current = trial;
    standing = reached;
    return true;
  };
  for (bool gained = true; gained && standing.rejected > 0;) {
    gained = false;
    std::vector<Repaired> level;
    for (const Rewrite* repair : repairs) {
      const std::optional<Repaired> trial = standing.rejected > 0 ? after_step(current, repair, context) : std::nullopt;
      if (trial && take_if_better(*trial)) {
        gained = true;
      } else if (trial && steps_without_gain > 0) {
        level.push_back(*trial);
      }
    }
    for (const Repaired& trial : level)
      gained = gained || take_if_better(settled(trial, repairs, context, steps_without_gain - 1));
  }
  return current;
}

}  // namespace

Repaired repaired(const Network& network, const Recipe& repairs, const Context& context) {
  Repaired current{network};
  if (context.forced) {
    for (const Rewrite* repair : repairs) current = after_step(current, repair, context).value_or(current);
  }
  Context unforced = context;
  unforced.forced = false;
  return settled(current, repairs, unforced, kMostStepsWithoutGain);
}

}  // namespace hexfit::rewrite
