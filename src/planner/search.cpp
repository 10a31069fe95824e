#include "planner/search.h"

#include <algorithm>
#include <limits>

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

/// Whether the operands of some wide join alone overfill VTCM. The search for a sequence with a lower peak takes them
/// all to wait for the join, so it would find none that fits, and it is slow on so many branches.
bool has_overfull_join(const Kernels& kernels, const Memory& memory) {
  return std::ranges::any_of(kernels.summaries, [&](const Kernel& kernel) {
    double bytes = 0;
    for (const Access& access : kernel.accesses) bytes += access.role == Role::kComputed ? access.bytes : 0;
    return kernel.is_wide_join() && bytes > static_cast<double>(memory.capacity.count());
  });
}

/// The best of some attempts, all with the regions of one method.
class AttemptSearch {
 public:
  using Make = std::function<Planned<Candidate>(const Attempt&)>;

  /// Makes the first attempt.
  AttemptSearch(const Sequence& sequence, const Stretches* only, const Policy& policy, const Make& make)
      : usual_{.sequence = &sequence, .room = kFirstRoom, .only = only},
        policy_(policy),
        make_(make),
        best_(make(usual_)) {}

  [[nodiscard]] Planned<Candidate>& best() { return best_; }
  [[nodiscard]] bool is_settled() const {
    return !best_ || policy_.effort == Effort::kQuick || best_->traffic().avoidable() == 0;
  }

  /// With more and less room, with other pieces and prices, and in another order of the kernels if one is given.
  void widen(const Sequence* other) {
    const bool thorough = policy_.effort == Effort::kMax;
    // Regions of two loops take most of the search's time, and what needed none at first seldom gains by one.
    const auto has_two = [](const Region& region) {
      return region.members.size() > 1 && region.members.back().depth > 1;
    };
    if (!thorough && std::ranges::none_of(best_->partition.regions, has_two)) usual_.region_loops = 1;
    std::vector<Attempt> attempts{with_room(0.83), with_room(1.04)};
    if (thorough) {
      for (const double room : {0.6, 0.7, 0.77, 0.87, 0.9, 0.98, 1.0, 1.1}) attempts.push_back(with_room(room));
    }
    // A tile is evicted whole, so a few large ones overshoot what must leave.
    constexpr std::size_t kFewTasks = 1000;
    if (thorough || best_->order.steps.size() < kFewTasks) attempts.emplace_back(usual_).piece = 1.0 / 96;
    if (other != nullptr && *other != *usual_.sequence) attempts.emplace_back(usual_).sequence = other;
    try_also(attempts);

    constexpr std::int64_t kNearlyFits = 25;  // Traffic for each spilled byte.
    constexpr double kDearEviction = 16;
    const Traffic& traffic = best_->traffic();
    if (traffic.spill == 0 || !(thorough || kNearlyFits * traffic.spill < traffic.total())) return;
    attempts = {with_room(0.97), with_room(0.8)};
    for (Attempt& attempt : attempts) attempt.eviction = kDearEviction;
    try_also(attempts);
  }

 private:
  [[nodiscard]] Attempt with_room(double room) const {
    Attempt attempt = usual_;
    attempt.room = room;
    return attempt;
  }

  void try_also(const std::vector<Attempt>& attempts) {
    std::vector<Planned<Candidate>> results(attempts.size());
    parallel_for(attempts.size(), policy_.threads, [&](std::size_t i) { results[i] = make_(attempts[i]); });
    for (Planned<Candidate>& result : results) {
      if (result && beats(*result, *best_, policy_)) best_ = std::move(result);
    }
  }

  Attempt usual_;
  const Policy& policy_;
  const Make& make_;
  Planned<Candidate> best_;
};

}  // namespace

Planned<Candidate> least_traffic(const Kernels& kernels, const Memory& memory, const Policy& policy,
                                 const std::function<Planned<Candidate>(const Attempt&)>& make) {
  const StageClock clock(Stage::kPartition);
  const Sequence usual = depth_first_sequence(kernels.graph, kernels.summaries);
  // Further attempts are worth making if the first moves at most `most_bytes`.
  const auto by_minimum_cuts = [&](double most_bytes) {
    const CutTree tree = recursive_minimum_cuts(kernels.graph, kernels.summaries, usual);
    AttemptSearch search(tree.sequence, &tree.stretches, policy, make);
    if (!search.is_settled() && static_cast<double>(search.best()->traffic().total()) <= most_bytes)
      search.widen(nullptr);
    return std::move(search.best());
  };
  const Partitioner partitioner = policy.methods.partitioner;
  if (partitioner == Partitioner::kMinCut) return by_minimum_cuts(std::numeric_limits<double>::infinity());

  AttemptSearch search(usual, nullptr, policy, make);
  Planned<Candidate>& best = search.best();
  if (search.is_settled()) return std::move(best);
  if (policy.effort != Effort::kMax && has_overfull_join(kernels, memory)) {
    search.widen(nullptr);
    return std::move(best);
  }
  const int beam = policy.effort == Effort::kMax ? 1024 : 64;
  const Sequence least_peak = least_peak_sequence(kernels.graph, kernels.summaries, usual, beam);
  search.widen(&least_peak);
  // Minimum cuts offer fewer regions, but prices are estimates, and now and then one of theirs is the better.
  const auto total = static_cast<double>(best->traffic().total());
  constexpr double kNegligible = 0.01;
  constexpr double kWithinReach = 1.15;
  if (partitioner == Partitioner::kAuto && static_cast<double>(best->traffic().avoidable()) > kNegligible * total) {
    Planned<Candidate> other = by_minimum_cuts(kWithinReach * total);
    if (other && beats(*other, *best, policy)) return other;
  }
  return std::move(best);
}

Candidate in_order(TaskGraph tasks, Partition partition, const Memory& memory, const Policy& policy) {
  const StageClock clock(Stage::kOrder);
  Dependencies dependencies = find_dependencies(tasks, partition.regions);
  if (policy.search) hoist_wide_joins(tasks, dependencies);
  // The two orders move the same bytes on nearly every model, so `auto` tries only one.
  const bool lazy = policy.methods.orderer == Orderer::kOnDemand;
  OrderedTasks order = put_in_order(tasks, lazy ? on_demand(dependencies) : priority_bfs(dependencies));
  order.method = lazy ? "demand, depth first" : "Priority BFS";
  placing::Residency residency = placing::quick_residency(order.workload, memory);
  return {std::move(partition), std::move(tasks.tilings), std::move(order), std::move(residency)};
}

}  // namespace hexfit
