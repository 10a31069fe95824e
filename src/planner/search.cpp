#include "planner/search.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/parallel.h"
#include "base/stage_clock.h"
#include "planner/partition/partition.h"

namespace hexfit {
namespace {

/// One run of the partition search. Its estimates err both ways, so it is tried with more and less room.
struct Attempt {
  std::size_t sequence = 0;
  double room = 1;
  double eviction = 2;
  double piece = 1.0 / 8;  ///< Of the room: the most that one task should take from DDR.
};

class ScheduleSearch {
 public:
  ScheduleSearch(const Graph& graph, const Memory& memory, const Policy& policy)
      : graph_(graph), memory_(memory), policy_(policy), kernels_(summarize_kernels(graph)) {
    sequences_.push_back(depth_first_sequence(graph, kernels_));
  }

  Candidate run() {
    constexpr double kFirstRoom = 0.95;
    Candidate best = attempt({.room = kFirstRoom});
    if (!policy_.search || policy_.effort == Effort::kQuick) return best;
    if (best.traffic().avoidable() == 0) return best;
    std::vector<Attempt> attempts{{.room = 0.83}, {.room = 1.04}};
    const bool thorough = policy_.effort == Effort::kMax;
    if (thorough) {
      for (const double room : {0.6, 0.7, 0.77, 0.87, 0.9, 0.98, 1.0, 1.1}) attempts.push_back({.room = room});
    }
    // A tile is evicted whole, so a few large ones overshoot what must leave.
    constexpr std::size_t kFewTasks = 1000;
    if (thorough || best.schedule.steps.size() < kFewTasks) attempts.push_back({.room = kFirstRoom, .piece = 1.0 / 96});
    const auto add_sequence = [&](Sequence sequence) {
      if (std::ranges::find(sequences_, sequence) != sequences_.end()) return;
      attempts.push_back({.sequence = sequences_.size(), .room = kFirstRoom});
      sequences_.push_back(std::move(sequence));
    };
    add_sequence(through_minimum_cuts(graph_, kernels_, sequences_[0], best.regions));
    add_sequence(least_peak_sequence(graph_, kernels_, sequences_[0], thorough ? 1024 : 64));
    improve(best, attempts);
    constexpr std::int64_t kNearlyFits = 25;  // Traffic for each spilled byte.
    constexpr double kDearEviction = 16;
    if (best.traffic().spill > 0 && (thorough || kNearlyFits * best.traffic().spill < best.traffic().total())) {
      improve(best, {{.room = 0.97, .eviction = kDearEviction}, {.room = 0.8, .eviction = kDearEviction}});
    }
    return best;
  }

 private:
  /// By traffic and the charge for tasks; but a plan with no spills wins when its traffic is nearly as low.
  [[nodiscard]] bool beats(const Candidate& a, const Candidate& b) const {
    const auto wins_by_fitting = [](const Traffic& one, const Traffic& other) {
      const auto allowance = static_cast<std::int64_t>(placing::kPriceOfFitting * static_cast<double>(other.total()));
      return one.spill == 0 && other.spill > 0 && one.total() <= other.total() + allowance;
    };
    if (wins_by_fitting(a.traffic(), b.traffic())) return true;
    const auto score = [&](const Candidate& one) {
      return one.traffic().total() + std::ssize(one.schedule.steps) * policy_.task_charge;
    };
    return !wins_by_fitting(b.traffic(), a.traffic()) && score(a) < score(b);
  }

  void improve(Candidate& best, const std::vector<Attempt>& attempts) const {
    std::vector<std::optional<Candidate>> results(attempts.size());
    parallel_for(attempts.size(), policy_.threads, [&](std::size_t i) {
      try {
        results[i] = attempt(attempts[i]);
      } catch (const Unmet&) {
        results[i].reset();  // Another partition fits, so this one is merely a poor try.
      }
    });
    for (std::optional<Candidate>& result : results) {
      if (result && beats(*result, best)) best = std::move(*result);
    }
  }

  [[nodiscard]] Candidate attempt(const Attempt& attempt) const {
    const auto capacity = static_cast<double>(memory_.capacity);
    const Prices prices{.capacity = capacity * attempt.room,
                        .task = static_cast<double>(policy_.task_charge),
                        .eviction = attempt.eviction,
                        .largest_task = policy_.largest_task > 0 ? policy_.largest_task * capacity : capacity,
                        .largest_piece = capacity * attempt.room * attempt.piece};
    const Partition parts = partition(graph_, kernels_, sequences_[attempt.sequence], prices, policy_);
    TaskGraph tasks = tile(graph_, kernels_, parts.regions, memory_.capacity, memory_.block, policy_);
    const StageClock clock(Stage::kOrder);
    const Dependencies dependencies = find_dependencies(tasks, parts.regions);
    const auto simulate = [&](const Order& order) {
      Candidate candidate{.schedule = make_schedule(tasks, order)};
      candidate.simulated = simulate_eviction(candidate.schedule.workload, memory_.capacity);
      return candidate;
    };
    const Order order = priority_bfs(dependencies);
    Candidate best = simulate(order);
    if (policy_.search && best.traffic().avoidable() > 0) {
      if (const Order other = on_demand(dependencies); other != order) {
        if (Candidate second = simulate(other); beats(second, best)) best = std::move(second);
      }
    }
    best.tilings = std::move(tasks.tilings);
    best.regions = parts.regions;
    return best;
  }

  const Graph& graph_;
  const Memory& memory_;
  const Policy& policy_;
  std::vector<Kernel> kernels_;
  std::vector<Sequence> sequences_;
};

}  // namespace

Candidate best_schedule(const Graph& graph, const Memory& memory, const Policy& policy) {
  const StageClock clock(Stage::kPartition);
  return ScheduleSearch(graph, memory, policy).run();
}

}  // namespace hexfit
