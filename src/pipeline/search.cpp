#include "pipeline/search.h"

#include <fmt/format.h>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "partition/partition.h"

namespace hexfit {
namespace {

/// One run of the partition search. Its estimates err both ways, so it is tried with more and less room.
struct Attempt {
  std::size_t sequence = 0;
  double room = 1;
  double eviction = 2;
};

class Search {
 public:
  Search(const Graph& graph, const Memory& memory, const Policy& policy)
      : graph_(graph), memory_(memory), policy_(policy), kernels_(summarize_kernels(graph)) {
    sequences_.push_back(depth_first_sequence(graph, kernels_));
  }

  Candidate run() {
    constexpr double kFirstRoom = 0.95;
    Candidate best = attempt({.room = kFirstRoom});
    if (!policy_.search || policy_.effort == Effort::kQuick) return best;
    if (best.traffic.avoidable() == 0) return best;
    std::vector<Attempt> attempts{{.room = 0.83}, {.room = 1.04}};
    const auto add_sequence = [&](Sequence sequence) {
      if (std::ranges::find(sequences_, sequence) != sequences_.end()) return;
      attempts.push_back({.sequence = sequences_.size(), .room = kFirstRoom});
      sequences_.push_back(std::move(sequence));
    };
    add_sequence(through_minimum_cuts(graph_, kernels_, sequences_[0], best.regions));
    add_sequence(least_peak_sequence(graph_, kernels_, sequences_[0], 64));
    improve(best, attempts);
    if (best.traffic.spill > 0 && 50 * best.traffic.spill < best.traffic.total()) {
      improve(best, {{.room = 0.9, .eviction = 16}, {.room = 0.7, .eviction = 16}});
    }
    return best;
  }

 private:
  /// Traffic and the charge for tasks. A plan with no spills wins when it is within 1% of the least.
  [[nodiscard]] double score(const Candidate& candidate) const {
    const auto tasks = static_cast<std::int64_t>(candidate.schedule.steps.size());
    const auto traffic = static_cast<double>(candidate.traffic.total());
    return traffic * (candidate.traffic.spill > 0 ? 1.01 : 1) + static_cast<double>(tasks * policy_.task_charge);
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
      if (result && score(*result) < score(best)) best = std::move(*result);
    }
  }

  [[nodiscard]] Candidate attempt(const Attempt& attempt) const {
    const auto capacity = static_cast<double>(memory_.capacity);
    const Prices prices{.capacity = capacity * attempt.room,
                        .task = static_cast<double>(policy_.task_charge),
                        .eviction = attempt.eviction,
                        .largest_task = policy_.largest_task > 0 ? policy_.largest_task * capacity : capacity};
    const Partition parts = partition(graph_, kernels_, sequences_[attempt.sequence], prices, policy_);
    TaskGraph tasks = tile(graph_, kernels_, parts.regions, memory_.capacity, memory_.block, policy_);
    const Dependencies dependencies = find_dependencies(tasks, parts.regions);
    const auto simulate = [&](const Order& order) {
      Candidate candidate{.schedule = make_schedule(tasks, order)};
      candidate.traffic = simulate_eviction(candidate.schedule.workload, memory_.capacity);
      return candidate;
    };
    const Order order = priority_bfs(dependencies);
    Candidate best = simulate(order);
    const auto first = best.traffic.avoidable();  // DEBUG
    if (policy_.search && best.traffic.avoidable() > 0) {
      if (const Order other = on_demand(dependencies); other != order) {
        if (Candidate second = simulate(other); score(second) < score(best)) best = std::move(second);
      }
    }
    if (const char* debug = std::getenv("HEXFIT_DEBUG")) {  // DEBUG
      fmt::print(stderr, "attempt seq {} room {} ev {}: model {:.0f} bfs {} best {} (spill {}) tasks {} buffers {} regions {}\n", attempt.sequence, attempt.room, attempt.eviction, parts.cost - tasks.tasks.size() * prices.task, first, best.traffic.avoidable(), best.traffic.spill, tasks.tasks.size(), tasks.workload.buffers.size(), parts.regions.size());  // DEBUG
      if (debug[0] == '2') for (const Region& region : parts.regions) { for (const Member& m : region.members) { std::string l; for (int i = 0; i < m.depth; ++i) l += fmt::format(" ax{}/{}", m.loops[i].axis, m.loops[i].step); fmt::print(stderr, "  {} {} {} blk {} {} p{} tasks {}x{} tiles {}\n", &m == &region.members.back() ? "=" : "|", graph_[m.kernel].layer, to_string(graph_[m.kernel].shape), to_string(graph_[m.kernel].layout.block), l, m.pieces, tasks.tilings[index(m.kernel)].tasks.cells(), tasks.tilings[index(m.kernel)].chain.cells(), tasks.tilings[index(m.kernel)].tiles.cells()); } }  // DEBUG
    }  // DEBUG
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
  return Search(graph, memory, policy).run();
}

}  // namespace hexfit
