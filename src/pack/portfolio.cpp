#include "pack/portfolio.h"

#include <algorithm>
#include <utility>

#include "base/parallel.h"

namespace hexfit::pack {
namespace {

// The work of placing an item grows with its neighbours in the exact search, but not in a greedy pass.
constexpr std::int64_t kSparsePairsPerItem = 128;
constexpr std::int64_t kMostPairsToSearch = 8'000'000;
// Each lane has its own state, and that of a search can grow to an entry for each pair.
constexpr int kMostItemsForAllLanes = 200'000;
constexpr std::int64_t kMostPairsForAllLanes = 1'000'000;
constexpr std::int64_t kFirstTurn = 4096;  // Steps.

}  // namespace

Portfolio::Portfolio(const Problem& problem, const Options& options, const Deadline& deadline)
    : problem_(problem),
      deadline_(deadline),
      threads_(options.threads > 0 ? options.threads : available_threads()),
      sparse_(problem.pairs <= kSparsePairsPerItem * problem.count()) {
  using enum Kind;
  using LineUp = std::vector<std::pair<Kind, int>>;  // Each lane's method, and its `eighths`.
  const LineUp sparse{{kSearch, 0},       {kGreedy, 0},       {kGuidedSearch, 8}, {kGuidedSearch, 7},
                      {kGuidedSearch, 6}, {kGuidedSearch, 8}, {kSearch, 4},       {kGuidedSearch, 7}};
  const LineUp dense{{kGreedy, 0}, {kGreedy, 0},       {kGreedy, 0}, {kGuidedSearch, 7},
                     {kSearch, 0}, {kGuidedSearch, 8}, {kGreedy, 4}, {kGreedy, 6}};
  const LineUp& line_up = sparse_ && complete() ? sparse : dense;
  std::size_t count = line_up.size();
  if (options.timeout) count = std::max<std::size_t>(count, threads_);  // The result depends on the machine already.
  if (complete() && problem.pairs > kMostPairsForAllLanes) count = 4;
  if (problem.count() > kMostItemsForAllLanes) count = 2;
  if (problem.has_overhangs) add_lane(kDisjunctive, 8);
  for (std::size_t lane = 0; lane < count; ++lane) {
    add_lane(line_up[lane % line_up.size()].first, line_up[lane % line_up.size()].second);
  }
}

void Portfolio::add_lane(Kind kind, int eighths) {
  if (!complete()) kind = Kind::kGreedy;
  const auto alike = std::ranges::count(lanes_, kind, &Lane::kind);
  // Greedy's seed 0 made the first packing.
  lanes_.push_back({kind, eighths, static_cast<int>(alike) + (kind == Kind::kGreedy ? 1 : 0)});
}

bool Portfolio::complete() const {
  return problem_.pairs <= kMostPairsToSearch && problem_.count() <= kMostItemsForAllLanes;
}

std::unique_ptr<Method> Portfolio::make_method(const Lane& lane) const {
  if (lane.kind == Kind::kGreedy) return make_greedy(problem_, lane.seed);
  if (lane.kind == Kind::kDisjunctive) return make_disjunctive_search(problem_, *interference_);
  return make_exact_search(problem_, *interference_, lane.seed, lane.kind == Kind::kGuidedSearch);
}

// A lane that reaches its target goes on to a lower one. `impossible` is said of its last.
Outcome Portfolio::take_turn(Lane& lane, const Offsets& best, Targets targets, std::int64_t steps) const {
  if (!lane.method) lane.method = make_method(lane);
  Outcome turn;
  while (targets.lowest <= targets.highest && turn.steps < steps) {
    // A new target sets a search back, so a lane keeps its own for as long as that is worth reaching.
    if (lane.target < targets.lowest || lane.target > targets.highest) {
      const std::int64_t range = targets.highest - targets.lowest;
      lane.target = targets.lowest + range / 8 * lane.eighths + range % 8 * lane.eighths / 8;
    }
    const Offsets& lowest = turn.packing.height < best.height ? turn.packing : best;
    Outcome outcome = lane.method->run({lane.target, steps - turn.steps, lowest, deadline_});
    turn.steps += outcome.steps + 1;
    turn.impossible = outcome.impossible;
    if (outcome.packing.height < turn.packing.height) turn.packing = std::move(outcome.packing);
    if (turn.packing.height > lane.target || deadline_.passed()) break;
    targets.highest = turn.packing.height - 1;
  }
  return turn;
}

std::int64_t Portfolio::run_round(Progress& progress, Targets targets, std::int64_t steps) {
  // Most problems yield to the first lanes at once, so the others start late and the turns start short.
  const std::int64_t full_turn = std::max<std::int64_t>(kFirstTurn << std::min(rounds_, 3), problem_.count());
  const std::int64_t turn = std::min(full_turn, steps - steps / 2);
  const auto count = std::min<std::int64_t>({std::ssize(lanes_), 2 << std::min(rounds_ / 2, 8), steps / turn});
  const auto searches = [](const Lane& lane) { return lane.kind != Kind::kGreedy; };
  if (!interference_ && std::any_of(lanes_.begin(), lanes_.begin() + count, searches)) interference_.emplace(problem_);

  std::vector<Outcome> outcomes(count);
  parallel_for(count, threads_, [&](std::size_t index) {
    const bool outclassed = interference_ && sparse_ && !searches(lanes_[index]) && !problem_.has_overhangs;
    outcomes[index] = take_turn(lanes_[index], progress.best, targets, outclassed ? std::min(turn, kFirstTurn) : turn);
  });

  ++rounds_;
  std::int64_t spent = 0;
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    Outcome& outcome = outcomes[index];
    spent += outcome.steps;
    if (outcome.packing.height < progress.best.height) progress.best = std::move(outcome.packing);
    if (outcome.impossible) progress.lower_bound = std::max(progress.lower_bound, lanes_[index].target + 1);
  }
  return spent;
}

}  // namespace hexfit::pack
