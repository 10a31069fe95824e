// Dynamic programming over the cuts of the sequence: the best way to reach a cut is the best way to reach an earlier
// one, followed by one region. A few ways are kept at each cut, since holding less now may cost less later.
#include "planner/partition/partition.h"

#include <algorithm>
#include <limits>

#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/stage_clock.h"
#include "planner/partition/fused_regions.h"
#include "planner/partition/lifetimes.h"
#include "planner/partition/nests.h"

namespace hexfit {
namespace {

struct Way {
  Standing standing{.cost = std::numeric_limits<double>::infinity()};
  double tasks = 0;
  int start = 0;     ///< The cut at which its last region begins,
  int previous = 0;  ///< and which of the ways to that cut it continues.
  FusedNest nest;
};

/// The cheapest; the cheapest were everything to leave VTCM next; the cheapest were a large operand to arrive next.
using Ways = std::array<Way, 3>;

/// For the first of each set of twins, the nests in which it could run alone.
std::vector<std::vector<LoneNest>> all_lone_nests(const Graph& graph, const std::vector<Kernel>& kernels,
                                                  const Prices& prices, int threads) {
  std::vector<std::size_t> firsts;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].twin == i) firsts.push_back(i);
  }
  std::vector<std::vector<LoneNest>> nests(kernels.size());
  constexpr std::size_t kMostJobs = 32;  // Each needs a model, which is as large as the graph.
  parallel_for(std::min(kMostJobs, firsts.size()), threads, [&](std::size_t job) {
    const StageClock clock(Stage::kPartition);
    DemandModel model(graph);
    for (std::size_t i = job; i < firsts.size(); i += kMostJobs) {
      throw_if_interrupted();
      nests[firsts[i]] = lone_nests(model, kernels[firsts[i]], prices);
    }
  });
  return nests;
}

class PartitionSearch {
 public:
  PartitionSearch(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence,
                  const Prices& prices, const Policy& policy)
      : kernels_(kernels),
        sequence_(sequence),
        prices_(prices),
        policy_(policy),
        model_(graph),
        fused_(graph, kernels, sequence, prices.capacity, policy.longest_region),
        lifetimes_(graph, kernels, sequence),
        lone_(all_lone_nests(graph, kernels, prices, policy.threads)),
        ways_(sequence.size() + 1) {
    ways_[0][0].standing = {.slack = prices.capacity};
  }

  Partition run() {
    for (int sink = 0; sink < static_cast<int>(sequence_.size()); ++sink) {
      throw_if_interrupted();
      try_alone(sink);
      for (int depth = 1; depth <= std::min(policy_.region_loops, 2); ++depth) try_fused(sink, depth);
      drop_repeats(ways_[sink + 1]);
    }
    return trace_back();
  }

 private:
  [[nodiscard]] const Kernel& at(int position) const { return kernels_[sequence_[position]]; }

  [[nodiscard]] double key(const Standing& standing, std::size_t kind) const {
    if (kind == 0) return standing.cost;
    const double at_risk =
        kind == 1 ? standing.resident : std::clamp(prices_.capacity / 4 - standing.slack, 0.0, standing.resident);
    return standing.cost + prices_.eviction * at_risk;
  }

  [[nodiscard]] double traffic(int cut) const {
    return ways_[cut][0].standing.cost - ways_[cut][0].tasks * prices_.task;
  }

  void offer(int start, int sink, const Demand& demand, const Crossing& crossing, const FusedNest& nest) {
    Ways& ways = ways_[sink + 1];
    for (int previous = 0; previous < static_cast<int>(ways.size()); ++previous) {
      const Way& from = ways_[start][previous];
      if (from.standing.cost + demand.tasks * prices_.task >= key(ways[1].standing, 1)) continue;
      const Standing standing = advance(from.standing, demand, crossing, prices_);
      for (std::size_t kind = 0; kind < ways.size(); ++kind) {
        if (key(standing, kind) < key(ways[kind].standing, kind)) {
          ways[kind] = {standing, from.tasks + demand.tasks, start, previous, nest};
        }
      }
    }
  }

  static void drop_repeats(Ways& ways) {
    for (std::size_t later = ways.size() - 1; later > 0; --later) {
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        const Standing& a = ways[earlier].standing;
        const Standing& b = ways[later].standing;
        if (a.cost == b.cost && a.resident == b.resident && a.slack == b.slack) ways[later] = {};
      }
    }
  }

  void try_alone(int sink) {
    const Crossing crossing = lifetimes_.crossings(sink, 1)[0];
    for (const LoneNest& nest : lone_[at(sink).twin]) offer(sink, sink, nest.demand, crossing, {nest.member});
  }

  /// How many kernels, ending at `sink`, a region may hold; 0 if the best way moves nothing twice over that stretch.
  [[nodiscard]] int reach(int sink) const {
    const int length = std::min(policy_.longest_region, sink + 1);
    constexpr double kNegligible = 1024;
    return length > 1 && traffic(sink + 1) - traffic(sink + 1 - length) > kNegligible ? length : 0;
  }

  void try_fused(int sink, int depth) {
    const int length = reach(sink);
    if (length == 0) return;
    const std::vector<Crossing> crossings = lifetimes_.crossings(sink, length);
    const double oldest = ways_[sink + 1 - length][0].standing.cost;
    fused_.for_each(sink, depth, [&](const FusedNest& nest, int size, const Demand& demand) {
      if (oldest + demand.tasks * prices_.task >= key(ways_[sink + 1][1].standing, 1)) return false;
      if (fits(demand, prices_)) offer(sink + 1 - size, sink, demand, crossings[size - 1], nest);
      return true;
    });
  }

  Region rebuild(const Way& way, int sink) {
    Region region{{way.nest.member}};
    region.members[0].kernel = at(sink).id;
    model_.start(at(sink), region.members[0]);
    for (int position = sink - 1; position >= way.start; --position) {
      Member member = *model_.extend(at(position), way.nest.grain);
      for (int outer = 0; outer + 1 < member.depth; ++outer) member.loops[outer].step = 0;
      region.members.push_back(member);
    }
    std::ranges::reverse(region.members);
    return region;
  }

  Partition trace_back() {
    Partition result;
    for (int cut = static_cast<int>(sequence_.size()), which = 0; cut > 0;) {
      const Way& way = ways_[cut][which];
      result.regions.push_back(rebuild(way, cut - 1));
      cut = way.start;
      which = way.previous;
    }
    std::ranges::reverse(result.regions);
    return result;
  }

  const std::vector<Kernel>& kernels_;
  const Sequence& sequence_;
  const Prices& prices_;
  const Policy& policy_;
  DemandModel model_;
  FusedRegions fused_;
  Lifetimes lifetimes_;
  std::vector<std::vector<LoneNest>> lone_;
  std::vector<Ways> ways_;  ///< For the cut before each position, and the end.
};

}  // namespace

Partition partition(const Kernels& kernels, const Attempt& attempt, const Memory& memory, const Policy& policy) {
  const StageClock clock(Stage::kPartition);
  const auto capacity = static_cast<double>(memory.capacity.count());
  const Prices prices{.capacity = capacity * attempt.room,
                      .task = static_cast<double>(policy.task_charge),
                      .eviction = attempt.eviction,
                      .largest_task = policy.largest_task > 0 ? policy.largest_task * capacity : capacity,
                      .largest_piece = capacity * attempt.room * attempt.piece};
  return PartitionSearch(kernels.graph, kernels.summaries, *attempt.sequence, prices, policy).run();
}

}  // namespace hexfit
