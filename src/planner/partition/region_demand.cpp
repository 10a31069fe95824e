#include "planner/partition/region_demand.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "plan/sizes.h"

namespace hexfit {
namespace {

constexpr double kTolerance = 1e-6;

double whole_units(double length, double unit) { return std::ceil(length / unit - kTolerance) * unit; }

double block_along(const Tensor& tensor, int axis) {
  return tensor.layout.flat() ? 1 : static_cast<double>(tensor.layout.block[axis]);
}

Slice first_slice(const Operator& op, const Member& member) {
  Slice slice = op.whole();
  for (int i = 0; i < member.depth; ++i) {
    if (member.loops[i].axis >= 0) set_range(slice, member.loops[i].axis, 0, member.loops[i].step);
  }
  return slice;
}

}  // namespace

std::int64_t step_for_grain(const DomainAxis& axis, double share, double grain) {
  const double fitting = grain / std::max(axis.widest * share, 1.0) * static_cast<double>(axis.extent);
  if (fitting >= static_cast<double>(axis.extent)) return axis.extent;
  return std::max(axis.unit, static_cast<std::int64_t>(fitting) / axis.unit * axis.unit);
}

double DemandModel::Along::share(double length) const { return std::min(1.0, whole_units(length, block) / extent); }

DemandModel::Price DemandModel::price(const Use& use, Source source) const {
  // outside[i] is the share that the loops outside loop i leave of the tensor, and trips[i] how often they repeat it.
  std::array<double, kMaxLoops + 1> outside{1};
  std::array<double, kMaxLoops + 1> trips{1};
  for (int i = 0; i < depth_; ++i) {
    const Along& along = use.along[i];
    const bool innermost = i == depth_ - 1;
    const double lag =
        innermost ? 0 : std::max(along.ahead - along.behind, source == Source::kMember ? along.ahead : 0);
    outside[i + 1] = outside[i] * along.duty * (along.axis < 0 ? 1 : along.share(along.step + lag));
    trips[i + 1] = trips[i] * along.passes;
  }
  Price result{.tile = use.bytes * outside[depth_]};
  double held = 0;
  for (int i = depth_ - 1; i >= 0; --i) {
    const Along& along = use.along[i];
    if (along.skipped) continue;
    const bool innermost = i == depth_ - 1;
    const double span = use.bytes * outside[i] * along.duty;
    const double repeats = (along.passes - 1) * trips[i];
    Reuse& reuse = result.reuse[i];
    if (along.axis < 0) {
      reuse.bytes = std::max(0.0, span - held);
      const double moves = source == Source::kAccumulator ? 2 * repeats : repeats + (source == Source::kMember ? 1 : 0);
      reuse.cost = reuse.bytes * (innermost ? std::max(moves, 2.0) : moves);
      if (innermost) std::swap(result.pinned, result.tile);
      held = span;
    } else if (innermost) {
      const double lag = along.ahead - along.behind + std::max(0.0, along.fresh - along.step);
      result.window = std::min(span * along.share(lag), std::max(0.0, span - result.tile));
    } else {
      reuse.bytes = span * along.share(along.ahead - along.behind);
      reuse.cost = reuse.bytes * repeats * (source == Source::kMember ? 2 : 1);
    }
    if (source == Source::kEarlierRegion) reuse.inputs = reuse.bytes;
  }
  return result;
}

void DemandModel::book(const Price& price, Source source, double sign) {
  windows_ += sign * price.window;
  if (source == Source::kEarlierRegion) {
    open_tiles_ += sign * price.tile;
    open_windows_ += sign * price.window;
  }
  for (int i = 0; i < depth_; ++i) {
    const Reuse& reuse = price.reuse[i];
    if (reuse.bytes <= 0) continue;
    const int least = source == Source::kDdr ? 0 : 1;
    const int rank = std::bit_width(static_cast<std::uint64_t>(reuse.cost / reuse.bytes + kTolerance)) - 1;
    Reuse& sum = demand_.reuse[std::clamp<int>(rank, least, demand_.reuse.size() - 1)];
    sum.bytes += sign * reuse.bytes;
    sum.cost += sign * reuse.cost;
    sum.inputs += sign * reuse.inputs;
    demand_.reuse_bytes += sign * reuse.bytes;
  }
}

DemandModel::Use DemandModel::use_of(const Kernel& kernel, const Member& member, const Leads& leads,
                                     const Access& access) const {
  Use use{.tensor = access.source, .bytes = access.bytes};
  for (int i = 0; i < depth_; ++i) {
    const Loop& loop = member.loops[i];
    Along& along = use.along[i];
    along.skipped = loop.axis < 0 || (access.at_end && loop.axis >= kernel.out_rank);
    if (along.skipped) continue;
    const Follow& follow = access.follows[loop.axis];
    const auto step = static_cast<double>(loop.step);
    const auto extent = static_cast<double>(kernel.axes[loop.axis].extent);
    along.passes = i == depth_ - 1 ? std::ceil(extent / step) : passes_[i];
    along.duty = std::min(1.0, follow.duty + step / extent);
    along.skipped = follow.axis < 0 && follow.duty * extent <= step;
    along.axis = follow.axis;
    if (follow.axis < 0) continue;
    along.block = block_along(graph_[access.source], follow.axis);
    along.extent = whole_units(static_cast<double>(access.extents[follow.axis]), along.block);
    along.step = along.fresh = follow.scale * step;
    along.ahead = follow.scale * leads[i] + follow.overlap / 2;
    along.behind = follow.scale * leads[i] - follow.overlap / 2;
    along.leader = kernel.id;
  }
  return use;
}

void DemandModel::merge(Use& use, const Use& other) const {
  const Tensor& tensor = graph_[use.tensor];
  use.bytes = std::min(use.bytes + other.bytes, static_cast<double>(padded_size(tensor, Box::whole(tensor.shape))));
  for (int i = 0; i < depth_; ++i) {
    Along& along = use.along[i];
    const Along& added = other.along[i];
    along.passes = std::max(along.passes, added.passes);
    along.duty = std::max(along.duty, added.duty);
    along.skipped &= added.skipped;
    if (along.axis != added.axis) along.axis = -1;
    if (along.axis < 0) continue;
    if (added.ahead >= along.ahead) along.leader = added.leader;
    along.ahead = std::max(along.ahead, added.ahead);
    along.behind = std::min(along.behind, added.behind);
    along.step = along.fresh = std::max(along.fresh, added.fresh);
  }
}

void DemandModel::add_task(const Kernel& kernel, const Member& member, const Leads& leads, const Price& own) {
  const Tensor& tensor = graph_[kernel.id];
  const Slice slice = first_slice(*tensor.op, member);
  const auto rows = static_cast<double>(kernel.fetched_bytes > 0 ? rows_size(graph_, tensor, slice) : 0);
  const double local = own.tile + static_cast<double>(scratch_size(tensor, slice)) + rows;
  double stream = 0;
  double arrival = 0;
  double pinned = own.pinned;
  double operands = 0;
  for (const Access& access : kernel.accesses) {
    const Source source = graph_[access.source].starts_in_ddr() ? Source::kDdr : Source::kEarlierRegion;
    int& slot = slots_[index(access.source)];
    if (slot < 0) {
      slot = static_cast<int>(uses_.size());
      uses_.push_back(use_of(kernel, member, leads, access));
    } else {
      book(uses_[slot].price, source, -1);
      merge(uses_[slot], use_of(kernel, member, leads, access));
    }
    const Price& cost = uses_[slot].price = price(uses_[slot], source);
    book(cost, source, 1);
    pinned += cost.pinned;
    operands += cost.tile + cost.window;
    if (source == Source::kDdr) {
      stream += cost.tile;
      arrival += cost.tile + cost.window + cost.pinned;
    }
  }

  double tasks = member.pieces;
  for (int i = 0; i < depth_; ++i) {
    const Loop& loop = member.loops[i];
    if (loop.axis >= 0) tasks *= static_cast<double>(ceil_div(kernel.axes[loop.axis].extent, loop.step));
  }
  stream_ = std::max(stream_, stream);
  busiest_ = std::max(busiest_, open_tiles_ + local + stream);
  const double filled = depth_ > 0 ? open_tiles_ : 0;
  demand_.tasks += tasks;
  demand_.refetched += std::max(0.0, rows * tasks / member.pieces - static_cast<double>(kernel.fetched_bytes));
  demand_.prefetch = depth_ > 0 ? stream_ + filled : 0;
  demand_.fixed = windows_ + busiest_ + demand_.prefetch;
  demand_.pinned = std::max(demand_.pinned, pinned);
  demand_.inputs = open_tiles_ + open_windows_ + filled;
  demand_.arrival = arrival;
  demand_.streamed = std::max(demand_.streamed, arrival + rows);
  demand_.largest_task = std::max(demand_.largest_task, local + operands + pinned);
}

void DemandModel::start(const Kernel& sink, const Member& member) {
  for (const Use& use : uses_) slots_[index(use.tensor)] = -1;
  uses_.clear();
  windows_ = open_tiles_ = open_windows_ = busiest_ = stream_ = 0;
  demand_ = {};
  depth_ = member.depth;

  for (int i = 0; i < depth_; ++i) {
    passes_[i] = static_cast<double>(ceil_div(sink.axes[member.loops[i].axis].extent, member.loops[i].step));
  }
  add_driver(sink, member);
}

void DemandModel::add_driver(const Kernel& kernel, const Member& member) {
  const Tensor& tensor = graph_[kernel.id];
  Use state{.tensor = kernel.id};
  bool chained = false;
  for (int i = 0; i < depth_; ++i) {
    const Loop& loop = member.loops[i];
    Along& along = state.along[i];
    along.passes = passes_[i];
    chained |= loop.axis >= kernel.out_rank;
    if (loop.axis >= kernel.out_rank) continue;
    along.axis = loop.axis;
    along.extent = static_cast<double>(kernel.axes[loop.axis].extent);
    along.step = static_cast<double>(loop.step);
  }
  Price own;
  if (chained) {
    state.bytes = static_cast<double>(accumulator_size(tensor, Box::whole(tensor.shape)));
    own = price(state, Source::kAccumulator);
    book(own, Source::kAccumulator, 1);
  }
  const double output = static_cast<double>(padded_size(tensor, first_slice(*tensor.op, member).out)) / member.pieces;
  demand_.output = std::max(demand_.output, output);
  own.tile += output;
  add_task(kernel, member, {}, own);
}

std::optional<Member> DemandModel::beside(const Kernel& kernel) const {
  if (depth_ != 1) return std::nullopt;
  for (const Access& access : kernel.accesses) {
    const int slot = slots_[index(access.source)];
    if (slot < 0 || uses_[slot].along[0].axis < 0 || graph_[access.source].role == Role::kWeight) continue;
    const Along& along = uses_[slot].along[0];
    for (int axis = 0; axis < static_cast<int>(kernel.axes.size()); ++axis) {
      const Follow& follow = access.follows[axis];
      const DomainAxis& domain = kernel.axes[axis];
      if (follow.axis != along.axis || follow.duty < 1 || domain.unit == domain.extent) continue;
      const double step = whole_units(along.fresh / follow.scale, static_cast<double>(domain.unit));
      Member member{.kernel = kernel.id, .depth = 1};
      member.loops[0] = {.axis = axis, .step = std::clamp(static_cast<std::int64_t>(step), domain.unit, domain.extent)};
      return member;
    }
  }
  return std::nullopt;
}

std::optional<Member> DemandModel::extend(const Kernel& kernel, double grain) {
  const int slot = slots_[index(kernel.id)];
  if (slot < 0) {
    const std::optional<Member> member = beside(kernel);
    if (member) add_driver(kernel, *member);
    return member;
  }
  Use& use = uses_[slot];
  Member member{.kernel = kernel.id, .depth = depth_, .fed = true};
  Leads leads{};
  double share = 1;
  for (int i = 0; i < depth_; ++i) {
    Along& along = use.along[i];
    constexpr double kMostOfAxis = 0.75;
    const bool follows = along.axis >= 0 && kernel.axes[along.axis].unit < kernel.axes[along.axis].extent &&
                         along.duty > kMostOfAxis &&
                         along.extent > kMostOfAxis * static_cast<double>(kernel.axes[along.axis].extent);
    if (!follows) {
      // Under an inner loop a kernel may run once for each outer pass; under the outermost it gains nothing.
      if (i == 0) return std::nullopt;
      along.axis = -1;
      along.duty = 1;
      continue;
    }
    const DomainAxis& axis = kernel.axes[along.axis];
    const auto needed = static_cast<std::int64_t>(whole_units(along.fresh, static_cast<double>(axis.unit)));
    std::int64_t step = std::clamp(needed, axis.unit, axis.extent);
    if (i == depth_ - 1) step = round_up(ceil_div(step, ceil_div(step, step_for_grain(axis, share, grain))), axis.unit);
    step = std::min(step, axis.extent);
    along.step = static_cast<double>(step);
    if (along.fresh < static_cast<double>(axis.unit)) along.ahead += along.step - along.fresh;
    leads[i] = along.ahead;
    share *= along.step / static_cast<double>(axis.extent);
    member.loops[i] = {along.axis, step, along.leader};
  }
  book(use.price, Source::kEarlierRegion, -1);
  use.bytes = kernel.bytes;
  const Price own = use.price = price(use, Source::kMember);
  book(own, Source::kMember, 1);
  add_task(kernel, member, leads, own);
  return member;
}

}  // namespace hexfit
