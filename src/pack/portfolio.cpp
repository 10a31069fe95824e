#include "pack/portfolio.h"

#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "pack/greedy.h"
#include "pack/interlock.h"
#include "pack/repair.h"
#include "pack/search.h"

namespace hexfit::pack {
namespace {

constexpr int kMostItemsToSearchFirst = 1000;
constexpr std::int64_t kMostPairsToSearch = 4'000'000;
constexpr int kMostItemsForAllLanes = 200'000;  // Each lane has its own copy of the state.
constexpr std::int64_t kFirstTurn = 4096;       // Steps.

}  // namespace

Portfolio::Portfolio(const Problem& problem, const Options& options, const Deadline& deadline)
    : problem_(problem), deadline_(deadline), threads_(options.threads > 0 ? options.threads : available_threads()) {
  using enum Kind;
  using Plan = std::vector<std::pair<Kind, int>>;
  const Plan small{{kSearch, 0}, {kGreedy, 0},       {kSearch, 6}, {kGuidedSearch, 8},
                   {kRepair, 7}, {kGuidedSearch, 7}, {kSearch, 4}, {kSearch, 8}};
  const Plan large{{kGreedy, 0}, {kRepair, 6}, {kGreedy, 0}, {kSearch, 4},
                   {kRepair, 0}, {kGreedy, 6}, {kRepair, 8}, {kGuidedSearch, 8}};
  if (problem.has_overhangs) add_lane(kInterlock, 8);
  const Plan& plan = problem.count() <= kMostItemsToSearchFirst ? small : large;
  std::size_t count = plan.size();
  if (options.timeout) count = std::max<std::size_t>(count, threads_);  // The result depends on the machine already.
  if (problem.count() > kMostItemsForAllLanes) count = 2;
  for (std::size_t lane = 0; lane < count; ++lane) {
    add_lane(plan[lane % plan.size()].first, plan[lane % plan.size()].second);
  }
}

void Portfolio::add_lane(Kind kind, int eighths) {
  const bool suits = kind == Kind::kRepair ? !problem_.has_gaps : complete();
  lanes_.push_back({suits ? kind : Kind::kGreedy, eighths, nullptr});
}

bool Portfolio::complete() const {
  return problem_.pairs <= kMostPairsToSearch && problem_.count() <= kMostItemsForAllLanes;
}

std::unique_ptr<Method> Portfolio::make_method(Kind kind, int seed) const {
  if (kind == Kind::kGreedy) return make_greedy(problem_, seed);
  if (kind == Kind::kRepair) return make_repair(problem_, seed);
  if (kind == Kind::kInterlock) return make_interlock(problem_, *contacts_);
  return make_search(problem_, *contacts_, seed, kind == Kind::kGuidedSearch);
}

std::int64_t Portfolio::run_round(Progress& progress, Targets targets, std::int64_t steps) {
  // Most problems yield to the first lanes at once, so the others start late and the turns start short.
  const std::int64_t turn =
      std::min(steps, std::max<std::int64_t>(kFirstTurn << std::min(fruitless_rounds_, 3), problem_.count()));
  const std::size_t count = std::min(
      {lanes_.size(), std::size_t{2} << std::min(fruitless_rounds_ / 2, 8), static_cast<std::size_t>(steps / turn)});
  std::vector<std::int64_t> aims;
  for (std::size_t index = 0; index < count; ++index) {
    const Lane& lane = lanes_[index];
    if (lane.kind != Kind::kGreedy && lane.kind != Kind::kRepair && !contacts_) contacts_.emplace(problem_);
    const std::int64_t range = targets.highest - targets.lowest;
    aims.push_back(targets.lowest + range / 8 * lane.eighths + range % 8 * lane.eighths / 8);
  }

  std::vector<Outcome> outcomes(count);
  parallel_for(count, threads_, [&](std::size_t index) {
    Lane& lane = lanes_[index];
    if (!lane.method) lane.method = make_method(lane.kind, static_cast<int>(index));
    outcomes[index] = lane.method->run({aims[index], turn, progress.best, deadline_});
  });

  std::int64_t spent = 0;
  bool fruitful = false;
  for (std::size_t index = 0; index < count; ++index) {
    Outcome& outcome = outcomes[index];
    spent += outcome.steps + 1;
    fruitful |= outcome.layout.height <= aims[index];
    if (outcome.layout.height < progress.best.height) progress.best = std::move(outcome.layout);
    if (outcome.impossible) progress.lower_bound = std::max(progress.lower_bound, aims[index] + 1);
  }
  if (!fruitful) ++fruitless_rounds_;
  return spent;
}

}  // namespace hexfit::pack
