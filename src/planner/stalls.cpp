#include "planner/stalls.h"

#include <algorithm>

#include "timing/simulate.h"

namespace hexfit {
namespace {

constexpr std::size_t kFewTasks = 2000;  ///< A plan of more has fine tiles already, and is dear to make twice.
constexpr double kWorthwhile = 1.03;
constexpr double kFiner = 5;

struct Timed {
  double ms = 0;
  double without_stalls = 0;  ///< The longer of all its tasks and all its transfers.
};

Timed timed(const Plan& plan) {
  const Playback playback = simulate(timing_input(plan), prices_of(plan.machine.target));
  double tasks = 0;
  double transfers = 0;
  for (const Activity& activity : playback.activities) {
    if (activity.transfer < 0) tasks += activity.end - activity.start;
    if (activity.resource == Resource::kDdr) transfers += activity.end - activity.start;
  }
  return {playback.duration(), std::max(tasks, transfers)};
}

}  // namespace

Planned<Plan> plan_without_stalls(const Policy& policy, const std::function<Planned<Plan>(const Policy&)>& plan_with) {
  Planned<Plan> plan = plan_with(policy);
  if (!plan || !policy.search || policy.effort == Effort::kQuick || plan->steps.size() > kFewTasks) return plan;
  const Timed first = timed(*plan);
  if (first.ms < kWorthwhile * kWorthwhile * first.without_stalls) return plan;

  Policy finer = policy;
  finer.fineness *= kFiner;
  Planned<Plan> other = plan_with(finer);
  const bool wins = other && other->traffic.total() <= plan->traffic.total() &&
                    other->traffic.spill <= plan->traffic.spill && kWorthwhile * timed(*other).ms < first.ms;
  return wins ? std::move(other) : std::move(plan);
}

}  // namespace hexfit
