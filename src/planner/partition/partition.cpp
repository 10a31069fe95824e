// Dynamic programming over the cuts of the sequence: the best state at a cut is a state at an earlier one, followed by
// one region. A few states are kept at each cut, since holding less now may cost less later.
#include "planner/partition/partition.h"

#include <algorithm>
#include <limits>
#include <span>

#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/stage_clock.h"
#include "planner/partition/fused_regions.h"
#include "planner/partition/lifetimes.h"
#include "planner/partition/nests.h"

namespace hexfit {
namespace {

struct DpState {
  CostAtCut at_cut{.cost = std::numeric_limits<double>::infinity()};
  double tasks = 0;
  int start = 0;     ///< The cut at which its last region begins,
  int previous = 0;  ///< and which of the states at that cut it continues.
  FusedNest nest;
};

/// The cheapest; the cheapest were everything to leave VTCM next; the cheapest were a large operand to arrive next.
using DpStates = std::array<DpState, 3>;

/// For the first of each set of equal kernels, the nests in which it could run alone.
std::vector<std::vector<LoneNest>> all_lone_nests(const Graph& graph, const std::vector<Kernel>& kernels,
                                                  const Prices& prices, int threads) {
  std::vector<std::size_t> firsts;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].representative == i) firsts.push_back(i);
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

/// Into how many pieces a kernel's loops cut an axis of its output.
double pieces(const Kernel& kernel, const Member& member, int axis) {
  for (const Loop& loop : std::span(member.loops).first(member.depth)) {
    if (loop.axis == axis) return static_cast<double>(ceil_div(kernel.axes[axis].extent, loop.step));
  }
  return 1;
}

/// A tensor that is written by rows and read by columns has a tile for every pair of them. This counts those tiles,
/// where they are so many that handling them would be most of the work.
double slivers(const Kernel& writer, const Member& written, const Kernel& reader, const Member& read) {
  if (writer.out_rank != reader.out_rank || written.depth == 0 || read.depth == 0) return 0;
  double own = 1;
  double other = 1;
  double both = 1;
  for (int axis = 0; axis < writer.out_rank; ++axis) {
    const double by_writer = pieces(writer, written, axis);
    const double by_reader = writer.axes[axis].extent == reader.axes[axis].extent ? pieces(reader, read, axis) : 1;
    own *= by_writer;
    other *= by_reader;
    both *= std::max(by_writer, by_reader);
  }
  constexpr double kMany = 4096;
  return std::max(0.0, both - own - other - kMany);
}

class PartitionSearch {
 public:
  PartitionSearch(const Graph& graph, const std::vector<Kernel>& kernels, const Attempt& attempt, const Prices& prices,
                  const Policy& policy)
      : kernels_(kernels),
        sequence_(*attempt.sequence),
        only_(attempt.only),
        region_loops_(std::min(policy.region_loops, attempt.region_loops)),
        prices_(prices),
        policy_(policy),
        model_(graph),
        fused_(graph, kernels, sequence_, prices.assumed_room, policy),
        lifetimes_(graph, kernels, sequence_),
        lone_(all_lone_nests(graph, kernels, prices, policy.threads)),
        states_(sequence_.size() + 1) {
    states_[0][0].at_cut = {.slack = prices.assumed_room};
  }

  Partition run() {
    for (int sink = 0; sink < std::ssize(sequence_); ++sink) {
      throw_if_interrupted();
      try_alone(sink);
      for (int depth = 1; depth <= region_loops_; ++depth) try_fused(sink, depth);
      drop_repeats(states_[sink + 1]);
    }
    return trace_back();
  }

 private:
  [[nodiscard]] const Kernel& at(int position) const { return kernels_[sequence_[position]]; }

  /// What the state of this kind in `DpStates` minimises.
  [[nodiscard]] double key(const CostAtCut& at_cut, std::size_t kind) const {
    if (kind == 0) return at_cut.cost;
    const double at_risk =
        kind == 1 ? at_cut.resident : std::clamp(prices_.assumed_room / 4 - at_cut.slack, 0.0, at_cut.resident);
    return at_cut.cost + prices_.eviction * at_risk;
  }

  [[nodiscard]] double traffic(int cut) const {
    return states_[cut][0].at_cut.cost - states_[cut][0].tasks * prices_.task;
  }

  void offer(int start, int sink, const RegionDemand& demand, const LiveBytes& live, const FusedNest& nest) {
    DpStates& states = states_[sink + 1];
    for (int previous = 0; previous < std::ssize(states); ++previous) {
      const DpState& from = states_[start][previous];
      if (from.at_cut.cost + demand.tasks * prices_.task >= key(states[1].at_cut, 1)) continue;
      CostAtCut at_cut = cost_after_region(from.at_cut, demand, live, prices_);
      if (start > 0) at_cut.cost += prices_.task * slivers(at(start - 1), from.nest.member, at(sink), nest.member);
      for (std::size_t kind = 0; kind < states.size(); ++kind) {
        if (key(at_cut, kind) < key(states[kind].at_cut, kind)) {
          states[kind] = {
              .at_cut = at_cut, .tasks = from.tasks + demand.tasks, .start = start, .previous = previous, .nest = nest};
        }
      }
    }
  }

  static void drop_repeats(DpStates& states) {
    for (std::size_t later = states.size() - 1; later > 0; --later) {
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        const CostAtCut& a = states[earlier].at_cut;
        const CostAtCut& b = states[later].at_cut;
        if (a.cost == b.cost && a.resident == b.resident && a.slack == b.slack) states[later] = {};
      }
    }
  }

  void try_alone(int sink) {
    const LiveBytes live = lifetimes_.live_bytes(sink, 1)[0];
    for (const LoneNest& nest : lone_[at(sink).representative]) offer(sink, sink, nest.demand, live, {nest.member});
  }

  [[nodiscard]] bool may_be_region(int sink, int size) const {
    return only_ == nullptr || only_->contains({sink + 1 - size, sink + 1});
  }

  /// How many kernels, ending at `sink`, a region may hold; 0 if the best state moves nothing twice over that stretch.
  [[nodiscard]] int reach(int sink) const {
    int length = std::min(policy_.longest_region, sink + 1);
    while (length > 1 && !may_be_region(sink, length)) --length;
    constexpr double kNegligible = 1024;
    return length > 1 && traffic(sink + 1) - traffic(sink + 1 - length) > kNegligible ? length : 0;
  }

  void try_fused(int sink, int depth) {
    const int length = reach(sink);
    if (length == 0) return;
    const std::vector<LiveBytes> live_bytes = lifetimes_.live_bytes(sink, length);
    const double oldest = states_[sink + 1 - length][0].at_cut.cost;
    fused_.for_each(sink, depth, [&](const FusedNest& nest, int size, const RegionDemand& demand) {
      if (oldest + demand.tasks * prices_.task >= key(states_[sink + 1][1].at_cut, 1)) return false;
      if (may_be_region(sink, size) && fits(demand, prices_)) {
        offer(sink + 1 - size, sink, demand, live_bytes[size - 1], nest);
      }
      return size < length;
    });
  }

  Region rebuild(const DpState& state, int sink) {
    Region region{{state.nest.member}};
    region.members[0].kernel = at(sink).id;
    if (state.start < sink) model_.start(at(sink), region.members[0]);
    for (int position = sink - 1; position >= state.start; --position) {
      Member member = *model_.extend(at(position), state.nest.tile_bytes);
      for (int outer = 0; outer + 1 < member.depth; ++outer) member.loops[outer].step = 0;
      region.members.push_back(member);
    }
    std::ranges::reverse(region.members);
    return region;
  }

  Partition trace_back() {
    Partition result{.method = only_ == nullptr ? "dynamic programming" : "recursive minimum cuts"};
    for (int cut = static_cast<int>(sequence_.size()), which = 0; cut > 0;) {
      const DpState& state = states_[cut][which];
      result.regions.push_back(rebuild(state, cut - 1));
      cut = state.start;
      which = state.previous;
    }
    std::ranges::reverse(result.regions);
    return result;
  }

  const std::vector<Kernel>& kernels_;
  const Sequence& sequence_;
  const Stretches* only_;
  int region_loops_;
  const Prices& prices_;
  const Policy& policy_;
  DemandModel model_;
  FusedRegions fused_;
  Lifetimes lifetimes_;
  std::vector<std::vector<LoneNest>> lone_;
  std::vector<DpStates> states_;  ///< For the cut before each position, and the end.
};

}  // namespace

Partition partition(const Kernels& kernels, const Attempt& attempt, const Memory& memory, const Policy& policy) {
  const StageClock clock(Stage::kPartition);
  const auto budget = static_cast<double>(memory.capacity.count());
  const Prices prices{.assumed_room = budget * attempt.room * policy.region_share,
                      .task = static_cast<double>(policy.task_charge),
                      .eviction = attempt.eviction,
                      .largest_task = policy.largest_task > 0 ? policy.largest_task * budget : budget,
                      .largest_piece = budget * attempt.room * attempt.piece / policy.fineness};
  return PartitionSearch(kernels.graph, kernels.summaries, attempt, prices, policy).run();
}

}  // namespace hexfit
