#include "planner/partition/nests.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace hexfit {
namespace {

using Steps = std::vector<std::int64_t>;

/// Steps that cut an axis into ever more even parts: every count up to `dense`, then counts growing by `ratio`.
Steps candidate_steps(const DomainAxis& axis, std::int64_t dense, double ratio) {
  Steps steps;
  for (std::int64_t parts = 2; steps.empty() || steps.back() > axis.unit;) {
    const std::int64_t step = round_up(ceil_div(axis.extent, parts), axis.unit);
    if (steps.empty() || step < steps.back()) steps.push_back(step);
    parts =
        parts < dense ? parts + 1 : std::max(parts + 1, static_cast<std::int64_t>(static_cast<double>(parts) * ratio));
  }
  return steps;
}

std::vector<int> cuttable_axes(const Kernel& kernel) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(kernel.axes); ++axis) {
    if (kernel.axes[axis].unit < kernel.axes[axis].extent) axes.push_back(axis);
  }
  return axes;
}

/// A chain visits its boxes in row-major order, so its loops must nest that way.
bool may_nest(const Kernel& kernel, const Member& member, int inner) {
  for (int i = 0; i < member.depth; ++i) {
    const int outer = member.loops[i].axis;
    if (outer == inner || (inner >= kernel.out_rank && outer > inner)) return false;
  }
  return true;
}

Member with_loop(Member member, int axis, std::int64_t step) {
  member.loops[member.depth++] = {.axis = axis, .step = step};
  return member;
}

/// Tries every single loop, and for deeper nests a local search over the steps of each order of loops.
class LoopNestSearch {
 public:
  LoopNestSearch(DemandModel& model, const Kernel& kernel, const Prices& prices)
      : model_(model), kernel_(kernel), prices_(prices), axes_(cuttable_axes(kernel)) {}

  std::vector<LoneNest> run() {
    consider({.kernel = kernel_.id});
    constexpr double kNegligible = 1.0 / 16;
    if (found_[0].nest.demand.fixed <= kNegligible * std::min(8 * prices_.largest_piece, prices_.largest_task))
      return {found_[0].nest};
    for (const int axis : axes_) {
      for (const std::int64_t step : candidate_steps(kernel_.axes[axis], 4, 1.5)) {
        consider(with_loop({.kernel = kernel_.id}, axis, step));
      }
    }
    std::vector<LoneNest> nests = take_best(found_.size());
    for (int depth = 2; depth <= kMaxLoops && !settled_; ++depth) {
      descend_from_all_orders({.kernel = kernel_.id}, depth);
      constexpr std::size_t kKept = 24;
      for (const LoneNest& nest : take_best(kKept)) nests.push_back(nest);
    }
    return nests;
  }

 private:
  struct Found {
    LoneNest nest;
    double cost = 0;
  };

  /// For each loop, the index of its step among its candidates, which go from coarse to fine.
  using StepIndices = std::array<int, kMaxLoops>;

  struct Descent {
    Member member;
    double cost = 0;
    StepIndices indices{};
  };

  /// One loop takes its next coarser step (none if -1), and another a step that is `by` places finer.
  struct Move {
    int coarser = -1;
    int finer = 0;
    int by = 0;
    int pieces = 1;
  };

  /// Its cost if nothing around it is resident.
  static double cost_of(const RegionDemand& demand, const Prices& prices) {
    return cost_after_region({.slack = prices.assumed_room}, demand, {}, prices).cost;
  }

  /// Descents over the same loops pass many of the same points, so their demands are kept.
  double cost_at(const Member& member, const StepIndices& indices, const Prices& prices) {
    std::uint64_t point = member.pieces;
    for (const int step_index : indices)
      point = point << 12 | step_index;  // Steps shrink geometrically, so they are few.
    auto found = demands_.find(point);
    if (found == demands_.end()) {
      model_.start(kernel_, member);
      found = demands_.emplace(point, model_.demand()).first;
    }
    return cost_of(found->second, prices);
  }

  void consider(const Member& member) {
    model_.start(kernel_, member);
    const RegionDemand& demand = model_.demand();
    found_.push_back({{member, demand}, cost_of(demand, prices_)});
    constexpr double kRoomy = 0.25;
    settled_ |= demand.fixed + demand.reuse_bytes - demand.inputs / 2 <= kRoomy * prices_.assumed_room &&
                demand.largest_task <= prices_.largest_task && demand.refetched == 0;
  }

  /// The cheapest that fit, or the cheapest of all.
  std::vector<LoneNest> take_best(std::size_t count) {
    std::ranges::stable_sort(found_, {}, &Found::cost);
    std::vector<LoneNest> nests;
    for (const Found& found : found_) {
      if (nests.size() < count && (nests.empty() || fits(found.nest.demand, prices_))) nests.push_back(found.nest);
    }
    found_.clear();
    return nests;
  }

  void descend_from_all_orders(const Member& member, int depth) {
    if (member.depth == depth) {
      for (int i = 0; i < depth; ++i) candidates_[i] = candidate_steps(kernel_.axes[member.loops[i].axis], 8, 1.4);
      demands_.clear();
      // Less room gives nests that leave some for the tensors around them.
      for (const double share : {1.0, 0.5, 0.2}) {
        Prices prices = prices_;
        prices.assumed_room *= share;
        prices.largest_piece *= share;
        consider(descend(member, prices));
      }
      return;
    }
    for (const int axis : axes_) {
      // In a deep nest the reduction goes innermost, and output axes are tried only in the order they lie in.
      const bool reduces = axis >= kernel_.out_rank;
      const int outer = member.depth > 0 ? member.loops[member.depth - 1].axis : -1;
      if (depth > 2 && outer >= kernel_.out_rank && !reduces) continue;
      if ((depth > 3 && axis < outer) || !may_nest(kernel_, member, axis)) continue;
      descend_from_all_orders(with_loop(member, axis, kernel_.axes[axis].unit), depth);
    }
  }

  /// From the finest steps, makes loops coarser while that helps, and then trades one loop against another. Around an
  /// accumulator the block of the output grows first, since it alone decides how often the operands are read.
  Member descend(const Member& member, const Prices& prices) {
    Descent descent{.member = member};
    for (int i = 0; i < member.depth; ++i) descent.indices[i] = static_cast<int>(candidates_[i].size()) - 1;
    const bool drains = member.depth > 2 && member.loops[member.depth - 1].axis >= kernel_.out_rank;
    const std::vector<int> pieces = drains ? std::vector{4, 2, 1} : std::vector{1};
    descent.member.pieces = pieces[0];
    descent.cost = cost_at(descent.member, descent.indices, prices);
    std::vector<Move> moves;
    for (int coarser = 0; coarser < member.depth; ++coarser) {
      if (drains && coarser == member.depth - 1) take_moves(descent, moves, prices);
      moves.push_back({.coarser = coarser, .pieces = pieces[0]});
    }
    take_moves(descent, moves, prices);
    moves.clear();
    for (int coarser = -1; coarser < member.depth; ++coarser) {
      for (int finer = 0; finer < member.depth; ++finer) {
        for (int by = finer == 0 ? 0 : 1; by <= (finer == coarser ? 0 : 3); ++by) {
          for (const int count : pieces)
            moves.push_back({.coarser = coarser, .finer = finer, .by = by, .pieces = count});
        }
      }
    }
    take_moves(descent, moves, prices);
    return descent.member;
  }

  /// Repeats the move that helps most, until none does.
  void take_moves(Descent& descent, const std::vector<Move>& moves, const Prices& prices) {
    for (double before = -1; descent.cost != before;) {
      before = descent.cost;
      const StepIndices start = descent.indices;
      Member trial = descent.member;
      for (const Move& move : moves) {
        StepIndices indices = start;
        indices[move.finer] += move.by;
        if (move.coarser >= 0 && --indices[move.coarser] < 0) continue;
        if (indices[move.finer] >= std::ssize(candidates_[move.finer])) continue;
        trial.pieces = move.pieces;
        for (int i = 0; i < trial.depth; ++i) trial.loops[i].step = candidates_[i][indices[i]];
        const double cost = cost_at(trial, indices, prices);
        if (cost < descent.cost)
          std::tie(descent.cost, descent.member, descent.indices) = std::tuple(cost, trial, indices);
      }
    }
  }

  DemandModel& model_;
  const Kernel& kernel_;
  const Prices& prices_;
  std::vector<int> axes_;
  std::vector<Found> found_;
  bool settled_ = false;
  // For the present order of loops.
  std::array<Steps, kMaxLoops> candidates_;
  std::unordered_map<std::uint64_t, RegionDemand> demands_;
};

void add_inner_loops(const Kernel& sink, const Member& outer, double assumed_room, std::vector<FusedNest>& nests) {
  double share = 1;
  if (outer.depth > 0) {
    share = static_cast<double>(outer.loops[0].step) / static_cast<double>(sink.axes[outer.loops[0].axis].extent);
  }
  for (const int axis : cuttable_axes(sink)) {
    if (!may_nest(sink, outer, axis)) continue;
    const DomainAxis& domain = sink.axes[axis];
    const std::int64_t half = round_up(ceil_div(domain.extent, 2), domain.unit);
    for (const double tiles : {8, 24, 96}) {
      if (outer.depth > 0 && tiles == 8) continue;
      const std::int64_t step = std::min(half, step_for_tile_bytes(domain, share, assumed_room / tiles));
      nests.push_back({with_loop(outer, axis, step), assumed_room / tiles});
    }
  }
}

}  // namespace

std::vector<LoneNest> lone_nests(DemandModel& model, const Kernel& kernel, const Prices& prices) {
  return LoopNestSearch(model, kernel, prices).run();
}

std::vector<FusedNest> fused_nests(const Kernel& sink, double assumed_room, int depth) {
  std::vector<FusedNest> nests;
  const Member bare{.kernel = sink.id};
  if (depth == 1) {
    add_inner_loops(sink, bare, assumed_room, nests);
    return nests;
  }
  for (const int axis : cuttable_axes(sink)) {
    Steps steps = candidate_steps(sink.axes[axis], 4, 1.5);
    constexpr std::size_t kMostOuterSteps = 7;
    steps.resize(std::min(steps.size(), kMostOuterSteps));
    for (const std::int64_t step : steps) add_inner_loops(sink, with_loop(bare, axis, step), assumed_room, nests);
  }
  return nests;
}

}  // namespace hexfit
