#include "planner/search.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "base/parallel.h"
#include "base/stage_clock.h"

namespace hexfit {
namespace {

constexpr double kFirstRoom = 0.95;

/// By traffic and the charge for tasks; but a plan with no spills wins when its traffic is nearly as low.
bool beats(const Candidate& a, const Candidate& b, const Policy& policy) {
  const auto wins_by_fitting = [](const Traffic& one, const Traffic& other) {
    const auto allowance = static_cast<std::int64_t>(placing::kPriceOfFitting * static_cast<double>(other.total()));
    return one.spill == 0 && other.spill > 0 && one.total() <= other.total() + allowance;
  };
  if (wins_by_fitting(a.traffic(), b.traffic())) return true;
  const auto score = [&](const Candidate& one) {
    return one.traffic().total() + std::ssize(one.order.steps) * policy.task_charge;
  };
  return !wins_by_fitting(b.traffic(), a.traffic()) && score(a) < score(b);
}

/// What to try once the first candidate has moved something twice. New orders of the kernels join `sequences`.
std::vector<Attempt> further_attempts(const Kernels& kernels, const Candidate& first, bool thorough, bool reorders,
                                      std::deque<Sequence>& sequences) {
  const Sequence& usual = sequences[0];
  std::vector<Attempt> attempts{{&usual, 0.83}, {&usual, 1.04}};
  if (thorough) {
    for (const double room : {0.6, 0.7, 0.77, 0.87, 0.9, 0.98, 1.0, 1.1}) attempts.push_back({&usual, room});
  }
  // A tile is evicted whole, so a few large ones overshoot what must leave.
  constexpr std::size_t kFewTasks = 1000;
  if (thorough || first.order.steps.size() < kFewTasks) {
    attempts.push_back({.sequence = &usual, .room = kFirstRoom, .piece = 1.0 / 96});
  }
  if (!reorders) return attempts;
  for (Sequence other : {through_minimum_cuts(kernels.graph, kernels.summaries, usual, first.partition.regions),
                         least_peak_sequence(kernels.graph, kernels.summaries, usual, thorough ? 1024 : 64)}) {
    if (std::ranges::find(sequences, other) != sequences.end()) continue;
    attempts.push_back({&sequences.emplace_back(std::move(other)), kFirstRoom});
  }
  return attempts;
}

}  // namespace

Planned<Candidate> least_traffic(const Kernels& kernels, const Policy& policy,
                                 const std::function<Planned<Candidate>(const Attempt&)>& make_as_told) {
  const StageClock clock(Stage::kPartition);
  std::deque<Sequence> sequences{depth_first_sequence(kernels.graph, kernels.summaries)};
  std::optional<CutTree> tree;
  if (policy.methods.partitioner == Partitioner::kMinCut) {
    tree = recursive_minimum_cuts(kernels.graph, kernels.summaries, sequences[0]);
    sequences[0] = tree->sequence;
  }
  const auto make = [&](Attempt attempt) {
    if (tree) attempt.only = &tree->stretches;
    return make_as_told(attempt);
  };
  Planned<Candidate> best = make({&sequences[0], kFirstRoom});
  if (!best || policy.effort == Effort::kQuick || best->traffic().avoidable() == 0) return best;

  const auto try_also = [&](const std::vector<Attempt>& attempts) {
    std::vector<Planned<Candidate>> results(attempts.size());
    parallel_for(attempts.size(), policy.threads, [&](std::size_t i) { results[i] = make(attempts[i]); });
    for (Planned<Candidate>& result : results) {
      if (result && beats(*result, *best, policy)) best = std::move(result);
    }
  };
  const bool thorough = policy.effort == Effort::kMax;
  try_also(further_attempts(kernels, *best, thorough, !tree, sequences));

  constexpr std::int64_t kNearlyFits = 25;  // Traffic for each spilled byte.
  constexpr double kDearEviction = 16;
  if (const Traffic& traffic = best->traffic();
      traffic.spill > 0 && (thorough || kNearlyFits * traffic.spill < traffic.total())) {
    try_also({{.sequence = &sequences[0], .room = 0.97, .eviction = kDearEviction},
              {.sequence = &sequences[0], .room = 0.8, .eviction = kDearEviction}});
  }
  return best;
}

Candidate in_best_order(TaskGraph tasks, Partition partition, const Memory& memory, const Policy& policy) {
  const StageClock clock(Stage::kOrder);
  const Dependencies dependencies = find_dependencies(tasks, partition.regions);
  const auto simulate = [&](const Order& order, const char* method) {
    Candidate candidate{.order = put_in_order(tasks, order)};
    candidate.order.method = method;
    candidate.residency = placing::quick_residency(candidate.order.workload, memory);
    return candidate;
  };
  constexpr const char* kOnDemand = "demand, depth first";
  const Orderer orderer = policy.methods.orderer;
  const Order order = orderer == Orderer::kOnDemand ? on_demand(dependencies) : priority_bfs(dependencies);
  Candidate best = simulate(order, orderer == Orderer::kOnDemand ? kOnDemand : "Priority BFS");
  if (orderer == Orderer::kAuto && policy.search && best.traffic().avoidable() > 0) {
    if (const Order other = on_demand(dependencies); other != order) {
      if (Candidate second = simulate(other, kOnDemand); beats(second, best, policy)) best = std::move(second);
    }
  }
  best.tilings = std::move(tasks.tilings);
  best.partition = std::move(partition);
  return best;
}

}  // namespace hexfit
