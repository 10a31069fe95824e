#include "planner/residency/residency.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/parallel.h"
#include "base/stage_clock.h"
#include "planner/residency/cover.h"
#include "planner/residency/relaxation.h"
#include "planner/residency/windows.h"

namespace hexfit::placing {
namespace {

/// Up to this many choices in all, the optimum is found and proven, however little there is to gain.
constexpr std::size_t kSmall = 48;
constexpr Limits kExactly{.nodes = 5000, .gap = 0.5};

/// A relaxation is left alone once a round closes less than one in this many parts of the gap.
constexpr std::int64_t kStalled = 16;
constexpr double kAnyShare = 0.001;
/// Operands arrive a step early, so that transfers overlap work. That is given up only where it leaves a plan more
/// than `kWidestGap` above the floor, and is itself the cause of more than `kPriceOfOverlap`.
constexpr double kWidestGap = 0.05;
constexpr double kPriceOfOverlap = 0.03;

struct ResidencyBudget {
  double good_enough;         ///< The share of all traffic above the bound at which the search stops.
  std::size_t whole_choices;  ///< The most in a relaxation that is solved with all its rows.
  int rounds;                 ///< Of a larger one.
  std::int64_t lp_work;       ///< After this much, and some for each choice, no round is started.
  std::size_t window_choices;
  int windows;
  int nodes;
  std::int64_t milp_work;  ///< After this much, no window is started.
};
constexpr ResidencyBudget kNormal{.good_enough = 0.01,
                                  .whole_choices = 1500,
                                  .rounds = 7,
                                  .lp_work = 250'000,
                                  .window_choices = 150,
                                  .windows = 40,
                                  .nodes = 20,
                                  .milp_work = 30'000};
constexpr ResidencyBudget kMax{.good_enough = 0.0005,
                               .whole_choices = 15'000,
                               .rounds = 20,
                               .lp_work = 3'000'000,
                               .window_choices = 300,
                               .windows = 200,
                               .nodes = 300,
                               .milp_work = 1'000'000};

/// One problem, which may occur several times, as repeated layers do.
struct Subproblem {
  const Cover* cover = nullptr;
  std::vector<const Part*> copies;
  Evicted evicted;
  std::int64_t cost = 0;
  std::int64_t bound = 0;
  Relaxation relaxation;
  bool stalled = false;

  [[nodiscard]] std::int64_t gap() const { return (cost - bound) * std::ssize(copies); }
};

/// Narrows the gap between a cover's best evictions and its bound, by ever slower methods, until it is small.
class ResidencySearch {
 public:
  ResidencySearch(const Cover& cover, std::int64_t compulsory, const ResidencyBudget& budget, Solver& solver)
      : parts_(independent_parts(cover)),
        choices_(cover.choices.size()),
        compulsory_(compulsory),
        budget_(budget),
        solver_(solver) {
    const Evicted start = evict_furthest(cover);
    const auto before = [](const Cover* a, const Cover* b) { return *a < *b; };
    std::map<const Cover*, std::size_t, decltype(before)> known;
    for (const Part& part : parts_) {
      const auto [at, is_new] = known.emplace(&part.cover, problems_.size());
      if (is_new) {
        const Evicted own = part.restrict(start);
        problems_.push_back({.cover = &part.cover,
                             .evicted = own,
                             .cost = cost_of(part.cover, own),
                             .relaxation = {part.cover, budget.whole_choices}});
      }
      problems_[at->second].copies.push_back(&part);
    }
  }

  /// No evictions cost less. Windows would not raise it, so none is solved.
  std::int64_t bound() {
    const StageClock clock(Stage::kSolve);
    round_relaxations();
    if (choices_ <= kSmall) solve_exactly();
    return total_bound();
  }

  Evictions run() {
    round_relaxations();
    if (choices_ <= kSmall) {
      solve_exactly();
    } else {
      solve_windows();
    }
    Evictions result{Evicted(choices_), stage_};
    for (const Subproblem& problem : problems_) {
      for (const Part* copy : problem.copies) copy->copy_back(problem.evicted, result.evicted);
    }
    return result;
  }

 private:
  void offer(Subproblem& problem, Evicted evicted, ResidencyStage stage) {
    const std::int64_t cost = cost_of(*problem.cover, evicted);
    if (cost >= problem.cost) return;
    problem.evicted = std::move(evicted);
    problem.cost = cost;
    stage_ = std::max(stage_, stage);
  }

  void round(Subproblem& problem, double threshold) {
    const std::vector<double>& shares = problem.relaxation.solution().shares;
    if (shares.empty() || problem.gap() == 0) return;
    Evicted rounded;
    for (const double share : shares) rounded.push_back(share >= threshold ? 1 : 0);
    offer(problem, evict_furthest(*problem.cover, std::move(rounded)), ResidencyStage::kRounding);
  }

  void refine(Subproblem& problem) {
    if (problem.gap() == 0 || problem.stalled || !problem.relaxation.refine(solver_)) return;
    const std::int64_t bound = lagrangian_bound(*problem.cover, problem.relaxation.solution().prices);
    problem.stalled = kStalled * (bound - problem.bound) < problem.cost - bound;
    problem.bound = std::max(problem.bound, bound);
    round(problem, kAnyShare);
  }

  void round_relaxations() {
    const auto most_work = solver_.work() + budget_.lp_work + 3 * static_cast<std::int64_t>(choices_);
    for (int turn = 0; turn < budget_.rounds && (turn == 0 || !good_enough()); ++turn) {
      for (Subproblem& problem : problems_) {
        if (turn == 0 || solver_.work() < most_work) refine(problem);
      }
    }
    for (Subproblem& problem : problems_) {
      for (const double threshold : {0.5, 1 - kAnyShare}) round(problem, threshold);
    }
  }

  void solve_whole(Subproblem& problem, const Limits& limits, ResidencyStage stage) {
    Integral result = solve_integer(*problem.cover, problem.evicted, limits, solver_);
    offer(problem, std::move(result.evicted), stage);
    problem.bound = std::max(problem.bound, result.bound);
  }

  void solve_exactly() {
    for (Subproblem& problem : problems_) {
      if (problem.gap() == 0) continue;
      solve_whole(problem, kExactly, ResidencyStage::kWindows);
      if (problem.gap() == 0) stage_ = ResidencyStage::kExact;
    }
  }

  [[nodiscard]] std::int64_t total_bound() const {
    std::int64_t bound = 0;
    for (const Subproblem& problem : problems_) bound += problem.bound * std::ssize(problem.copies);
    return bound;
  }

  [[nodiscard]] double tolerance() const {
    return budget_.good_enough * static_cast<double>(compulsory_ + total_bound());
  }

  [[nodiscard]] bool good_enough() const {
    std::int64_t gap = 0;
    for (const Subproblem& problem : problems_) gap += problem.gap();
    return static_cast<double>(gap) <= tolerance();
  }

  void solve_windows() {
    if (good_enough()) return;
    std::vector<std::pair<Subproblem*, Window>> windows;
    for (Subproblem& problem : problems_) {
      if (problem.gap() == 0) continue;
      if (problem.evicted.size() <= budget_.window_choices) {
        windows.emplace_back(&problem, Window{.loss = static_cast<double>(problem.gap())});
        continue;
      }
      const std::vector<double>& prices = problem.relaxation.solution().prices;
      for (Window& window :
           make_windows(*problem.cover, problem.evicted, prices, budget_.window_choices, budget_.windows)) {
        window.loss *= static_cast<double>(problem.copies.size());
        windows.emplace_back(&problem, std::move(window));
      }
    }
    std::ranges::stable_sort(windows, std::greater{}, [](const auto& entry) { return entry.second.loss; });
    windows.resize(std::min<std::size_t>(windows.size(), budget_.windows));
    const std::int64_t most_work = solver_.work() + budget_.milp_work;
    for (const auto& [problem, window] : windows) {
      const double worth_having = tolerance() / budget_.windows;
      if (good_enough() || window.loss < worth_having || solver_.work() > most_work) return;
      const Limits limits{.nodes = budget_.nodes, .gap = worth_having / static_cast<double>(problem->copies.size())};
      if (window.choices.empty()) {
        solve_whole(*problem, limits, ResidencyStage::kWindows);
      } else {
        offer(*problem, solve_window(*problem->cover, problem->evicted, window, limits, solver_),
              ResidencyStage::kWindows);
      }
    }
  }

  std::vector<Part> parts_;
  std::vector<Subproblem> problems_;
  std::size_t choices_;
  std::int64_t compulsory_;
  ResidencyBudget budget_;
  Solver& solver_;
  ResidencyStage stage_ = ResidencyStage::kFurthestUse;
};

/// The fullest row alone, met by parts of its cheapest choices.
std::int64_t fullest_row_bound(const Cover& cover) {
  const auto row = std::ranges::max_element(cover.excess) - cover.excess.begin();
  std::vector<std::pair<double, std::int64_t>> offers;
  for (const Choice& choice : cover.choices) {
    if (row < choice.begin || row >= choice.end) continue;
    const std::int64_t cost = choice.cost + (choice.store == kNoStore ? 0 : cover.stores[choice.store]);
    offers.emplace_back(static_cast<double>(cost) / static_cast<double>(choice.size), choice.size);
  }
  std::ranges::sort(offers);
  std::vector<double> prices(cover.excess.size());
  std::int64_t freed = 0;
  for (auto offer = offers.begin(); freed < cover.excess[row]; freed += offer++->second) prices[row] = offer->first;
  return lagrangian_bound(cover, prices);
}

/// The same problem with rereading as the only way out, if that is enough.
std::optional<Part> without_spills(const Cover& cover) {
  Evicted all_rereads(cover.choices.size());
  std::vector<std::int32_t> rereads;
  for (std::int32_t id = 0; id < std::ssize(cover.choices); ++id) {
    if (cover.choices[id].spills) continue;
    all_rereads[id] = 1;
    rereads.push_back(id);
  }
  if (!meets_every_row(cover, all_rereads)) return std::nullopt;
  return remainder(cover, Evicted(cover.choices.size()), rereads);
}

bool spills(const Cover& cover, const Evicted& evicted) {
  for (std::size_t id = 0; id < evicted.size(); ++id) {
    if (evicted[id] && cover.choices[id].spills) return true;
  }
  return false;
}

/// Calls `solve(cover, compulsory traffic)`, and again without spills if that may be as good.
template <typename Solve>
Residency choose(const Workload& workload, Timeline timeline, Bytes capacity, Solve&& solve) {
  Evicted gaps(timeline.gaps.size());
  const Part problem = make_cover(workload, timeline, capacity);
  const Traffic unevicted = count_traffic(workload, timeline, gaps);
  if (problem.source.empty()) return {std::move(timeline), {std::move(gaps)}, unevicted};
  const Cover& cover = problem.cover;
  const std::int64_t compulsory = unevicted.compulsory();
  Evictions best = solve(cover, compulsory);

  const std::optional<Part> fitting = spills(cover, best.evicted) ? without_spills(cover) : std::nullopt;
  if (fitting) {
    const std::int64_t cost = cost_of(cover, best.evicted);
    const double allowance = cover.choices.size() <= kSmall ? 0 : kPriceOfFitting * (compulsory + cost);
    const Evictions other = solve(fitting->cover, compulsory);
    if (cost_of(fitting->cover, other.evicted) <= cost + static_cast<std::int64_t>(allowance)) {
      std::ranges::fill(best.evicted, 0);
      fitting->copy_back(other.evicted, best.evicted);
      best.stage = other.stage;
    }
  }
  problem.copy_back(best.evicted, gaps);
  const Traffic traffic = count_traffic(workload, timeline, gaps);
  return {std::move(timeline), {std::move(gaps), best.stage}, traffic};
}

/// What evictions may leave in VTCM. In a plan that keeps it full of small tiles for very many steps, most of those
/// would move again and again, which costs more than a little traffic does.
Bytes with_headroom(const Workload& workload, const Timeline& timeline, const Memory& memory, const Policy& policy) {
  constexpr std::size_t kManyTasks = 50'000;
  const double headroom = std::max(policy.headroom, workload.tasks() > kManyTasks ? 0.03 : 0);
  if (headroom == 0) return memory.capacity;
  const Evicted all(timeline.gaps.size(), 1);
  const Bytes largest_task{peak_of(resident_spans(workload, timeline, all), workload.tasks())};
  return std::max(largest_task, memory.times(1 - headroom).capacity);
}

}  // namespace

Residency quick_residency(const Workload& workload, const Memory& memory) {
  const StageClock clock(Stage::kEvict);
  return choose(workload, make_timeline(workload, memory.capacity), memory.capacity,
                [](const Cover& cover, std::int64_t) {
                  return Evictions{.evicted = evict_furthest(cover), .stage = ResidencyStage::kFurthestUse};
                });
}

Residency improve_residency(const Workload& workload, Residency residency, const Memory& memory, const Policy& policy,
                            Solver& solver) {
  if (!policy.search || residency.traffic.avoidable() == 0) return residency;
  const StageClock clock(Stage::kSolve);
  const ResidencyBudget& budget = policy.effort == Effort::kMax ? kMax : kNormal;
  const std::int64_t compulsory = residency.traffic.compulsory();

  // A valid plan need not fetch anything ahead, so the floor comes from the timeline that does not.
  Timeline on_demand = make_timeline(workload, Bytes{0});
  const Cover cover = make_cover(workload, on_demand, memory.capacity).cover;
  const Bytes filled = with_headroom(workload, on_demand, memory, policy);
  if (filled < memory.capacity) residency = quick_residency(workload, {filled, memory.block});
  if (policy.effort == Effort::kQuick) {
    residency.floor = cover.choices.empty() ? 0 : fullest_row_bound(cover);
    return residency;
  }
  std::int64_t floor = 0;
  const auto search = [&](const Cover& problem, std::int64_t always) {
    return ResidencySearch(problem, always, budget, solver).run();
  };
  in_parallel(
      policy.threads, [&] { residency = choose(workload, std::move(residency.timeline), filled, search); },
      [&] {
        Solver undumped;
        floor = ResidencySearch(cover, compulsory, budget, undumped).bound();
      });

  const auto exceeds = [&](std::int64_t other, double share) {
    return static_cast<double>(residency.traffic.total()) > (1 + share) * static_cast<double>(other);
  };
  if (exceeds(compulsory + floor, kWidestGap)) {
    Residency other = choose(workload, std::move(on_demand), filled, search);
    other.on_demand = true;
    const bool starts_to_spill = other.traffic.spill > 0 && residency.traffic.spill == 0;
    if (exceeds(other.traffic.total(), kPriceOfOverlap) && !starts_to_spill) residency = std::move(other);
  }
  residency.floor = floor;
  return residency;
}

}  // namespace hexfit::placing
