#include "planner/partition/region_demand.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "plan/sizes.h"

namespace hexfit {
namespace {

constexpr double kTolerance = 1e-6;

double whole_units(double length, double unit) { return std::ceil(length / unit - kTolerance) * unit; }

Slice first_slice(const Operator& op, const Member& member) {
  Slice slice = op.whole();
  for (int i = 0; i < member.depth; ++i) {
    if (member.loops[i].axis >= 0) set_range(slice, member.loops[i].axis, 0, member.loops[i].step);
  }
  return slice;
}

}  // namespace

std::int64_t step_for_tile_bytes(const DomainAxis& axis, double share, double tile_bytes) {
  const double fitting = tile_bytes / std::max(axis.widest * share, 1.0) * static_cast<double>(axis.extent);
  if (fitting >= static_cast<double>(axis.extent)) return axis.extent;
  return std::max(axis.unit, static_cast<std::int64_t>(fitting) / axis.unit * axis.unit);
}

double DemandModel::SlidingWindow::share(double length) const {
  return std::min(1.0, whole_units(length, block) / extent);
}

DemandModel::VtcmFootprint DemandModel::footprint_of(const Use& use, Source source) const {
  // outside[i] is the share that the loops outside loop i leave of the tensor, and trips[i] how often they repeat it.
  std::array<double, kMaxLoops + 1> outside{1};
  std::array<double, kMaxLoops + 1> trips{1};
  for (int i = 0; i < depth_; ++i) {
    const SlidingWindow& sliding = use.along[i];
    const bool innermost = i == depth_ - 1;
    const double lag = innermost ? 0
                                 : std::max(sliding.last_row_needed - sliding.first_row_needed,
                                            source == Source::kMember ? sliding.last_row_needed : 0);
    outside[i + 1] = outside[i] * sliding.share_of_passes * (sliding.axis < 0 ? 1 : sliding.share(sliding.step + lag));
    trips[i + 1] = trips[i] * sliding.passes;
  }
  VtcmFootprint result{.tile = use.bytes * outside[depth_]};
  double held = 0;
  for (int i = depth_ - 1; i >= 0; --i) {
    const SlidingWindow& sliding = use.along[i];
    if (sliding.skipped) continue;
    const bool innermost = i == depth_ - 1;
    const double span = use.bytes * outside[i] * sliding.share_of_passes;
    const double repeats = (sliding.passes - 1) * trips[i];
    Reuse& reuse = result.reuse[i];
    if (sliding.axis < 0) {
      reuse.bytes = std::max(0.0, span - held);
      const double moves = source == Source::kAccumulator ? 2 * repeats : repeats + (source == Source::kMember ? 1 : 0);
      reuse.cost = reuse.bytes * (innermost ? std::max(moves, 2.0) : moves);
      if (innermost) std::swap(result.pinned, result.tile);
      held = span;
    } else if (innermost) {
      const double lag =
          sliding.last_row_needed - sliding.first_row_needed + std::max(0.0, sliding.fresh - sliding.step);
      result.window = std::min(span * sliding.share(lag), std::max(0.0, span - result.tile));
    } else {
      reuse.bytes = span * sliding.share(sliding.last_row_needed - sliding.first_row_needed);
      reuse.cost = reuse.bytes * repeats * (source == Source::kMember ? 2 : 1);
    }
    if (source == Source::kEarlierRegion) reuse.inputs = reuse.bytes;
  }
  return result;
}

void DemandModel::accumulate(const VtcmFootprint& footprint, Source source, double sign) {
  windows_ += sign * footprint.window;
  if (source == Source::kEarlierRegion) {
    open_tiles_ += sign * footprint.tile;
    open_windows_ += sign * footprint.window;
  }
  for (int i = 0; i < depth_; ++i) {
    const Reuse& reuse = footprint.reuse[i];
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
    SlidingWindow& sliding = use.along[i];
    sliding.skipped = loop.axis < 0 || (access.at_end && loop.axis >= kernel.out_rank);
    if (sliding.skipped) continue;
    const AffineAccess& map = access.maps[loop.axis];
    const auto step = static_cast<double>(loop.step);
    const auto extent = static_cast<double>(kernel.axes[loop.axis].extent);
    sliding.passes = i == depth_ - 1 ? std::ceil(extent / step) : passes_[i];
    sliding.share_of_passes = std::min(1.0, map.coverage + step / extent);
    sliding.skipped = map.axis < 0 && map.coverage * extent <= step;
    sliding.axis = map.axis;
    if (map.axis < 0) continue;
    sliding.block = map.block;
    sliding.extent = whole_units(static_cast<double>(access.extents[map.axis]), sliding.block);
    sliding.step = sliding.fresh = map.scale * step;
    sliding.last_row_needed = map.scale * leads[i] + map.overlap / 2;
    sliding.first_row_needed = map.scale * leads[i] - map.overlap / 2;
    sliding.leader = kernel.id;
  }
  return use;
}

void DemandModel::merge(Use& use, const Use& other) const {
  const Tensor& tensor = graph_[use.tensor];
  use.bytes = std::min(use.bytes + other.bytes, static_cast<double>(padded_size(tensor)));
  for (int i = 0; i < depth_; ++i) {
    SlidingWindow& sliding = use.along[i];
    const SlidingWindow& added = other.along[i];
    sliding.passes = std::max(sliding.passes, added.passes);
    sliding.share_of_passes = std::max(sliding.share_of_passes, added.share_of_passes);
    sliding.skipped &= added.skipped;
    if (sliding.axis != added.axis) sliding.axis = -1;
    if (sliding.axis < 0) continue;
    if (added.last_row_needed >= sliding.last_row_needed) sliding.leader = added.leader;
    sliding.last_row_needed = std::max(sliding.last_row_needed, added.last_row_needed);
    sliding.first_row_needed = std::min(sliding.first_row_needed, added.first_row_needed);
    sliding.step = sliding.fresh = std::max(sliding.fresh, added.fresh);
  }
}

void DemandModel::add_task(const Kernel& kernel, const Member& member, const Leads& leads, const VtcmFootprint& own) {
  const Tensor& tensor = graph_[kernel.id];
  const Slice slice = first_slice(*tensor.op, member);
  const auto rows = static_cast<double>(kernel.fetched_bytes > 0 ? rows_size(graph_, tensor, slice) : 0);
  const double local = own.tile + static_cast<double>(scratch_size(tensor, slice)) + rows;
  double stream = 0;
  double arrival = 0;
  double pinned = own.pinned;
  double operands = 0;
  for (const Access& access : kernel.accesses) {
    const Source source = access.role == Role::kComputed ? Source::kEarlierRegion : Source::kDdr;
    int& slot = slots_[index(access.source)];
    if (slot < 0) {
      slot = static_cast<int>(uses_.size());
      uses_.push_back(use_of(kernel, member, leads, access));
    } else {
      remove(uses_[slot].footprint, source);
      merge(uses_[slot], use_of(kernel, member, leads, access));
    }
    const VtcmFootprint& footprint = uses_[slot].footprint = footprint_of(uses_[slot], source);
    add(footprint, source);
    pinned += footprint.pinned;
    operands += footprint.tile + footprint.window;
    if (source == Source::kDdr) {
      stream += footprint.tile;
      arrival += footprint.tile + footprint.window + footprint.pinned;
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
    SlidingWindow& sliding = state.along[i];
    sliding.passes = passes_[i];
    chained |= loop.axis >= kernel.out_rank;
    if (loop.axis >= kernel.out_rank) continue;
    sliding.axis = loop.axis;
    sliding.extent = static_cast<double>(kernel.axes[loop.axis].extent);
    sliding.step = static_cast<double>(loop.step);
  }
  VtcmFootprint own;
  if (chained) {
    state.bytes = static_cast<double>(accumulator_size(tensor, Box::whole(tensor.shape)));
    own = footprint_of(state, Source::kAccumulator);
    add(own, Source::kAccumulator);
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
    if (slot < 0 || uses_[slot].along[0].axis < 0 || access.role == Role::kWeight) continue;
    const SlidingWindow& sliding = uses_[slot].along[0];
    for (int axis = 0; axis < std::ssize(kernel.axes); ++axis) {
      const AffineAccess& map = access.maps[axis];
      const DomainAxis& domain = kernel.axes[axis];
      if (map.axis != sliding.axis || map.coverage < 1 || domain.unit == domain.extent) continue;
      const double step = whole_units(sliding.fresh / map.scale, static_cast<double>(domain.unit));
      Member member{.kernel = kernel.id, .depth = 1};
      member.loops[0] = {.axis = axis, .step = std::clamp(static_cast<std::int64_t>(step), domain.unit, domain.extent)};
      return member;
    }
  }
  return std::nullopt;
}

std::optional<Member> DemandModel::extend(const Kernel& kernel, double tile_bytes) {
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
    SlidingWindow& sliding = use.along[i];
    constexpr double kMostOfAxis = 0.75;
    const bool slides = sliding.axis >= 0 && kernel.axes[sliding.axis].unit < kernel.axes[sliding.axis].extent &&
                        sliding.share_of_passes > kMostOfAxis &&
                        sliding.extent > kMostOfAxis * static_cast<double>(kernel.axes[sliding.axis].extent);
    if (!slides) {
      // Under an inner loop a kernel may run once for each outer pass; under the outermost it gains nothing.
      if (i == 0) return std::nullopt;
      sliding.axis = -1;
      sliding.share_of_passes = 1;
      continue;
    }
    const DomainAxis& axis = kernel.axes[sliding.axis];
    const auto needed = static_cast<std::int64_t>(whole_units(sliding.fresh, static_cast<double>(axis.unit)));
    std::int64_t step = std::clamp(needed, axis.unit, axis.extent);
    if (i == depth_ - 1)
      step = round_up(ceil_div(step, ceil_div(step, step_for_tile_bytes(axis, share, tile_bytes))), axis.unit);
    step = std::min(step, axis.extent);
    sliding.step = static_cast<double>(step);
    if (sliding.fresh < static_cast<double>(axis.unit)) sliding.last_row_needed += sliding.step - sliding.fresh;
    leads[i] = sliding.last_row_needed;
    share *= sliding.step / static_cast<double>(axis.extent);
    member.loops[i] = {sliding.axis, step, sliding.leader};
  }
  remove(use.footprint, Source::kEarlierRegion);
  use.bytes = kernel.bytes;
  const VtcmFootprint own = use.footprint = footprint_of(use, Source::kMember);
  add(own, Source::kMember);
  add_task(kernel, member, leads, own);
  return member;
}

}  // namespace hexfit
