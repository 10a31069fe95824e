#include "planner/partition/cost_at_cut.h"

#include <algorithm>

namespace hexfit {
namespace {

/// Charges that are no traffic. Large pieces from DDR cannot hide behind the task before them.
double overhead(const RegionDemand& demand, const Prices& prices) {
  constexpr double kStallPrice = 1.0 / 16;
  const double stall = std::max(0.0, demand.streamed - prices.largest_piece);
  const double oversize = std::max(0.0, demand.largest_task - prices.largest_task);
  return demand.tasks * (prices.task + oversize) + stall * kStallPrice;
}

struct Kept {
  double bytes = 0;
  double share = 1;
  double extra_traffic = 0;  ///< For the rest, which is moved again.
};

Kept keep_what_fits(const Reuse& reuse, double room) {
  if (reuse.bytes < 1) return {};
  const double bytes = std::clamp(room, 0.0, reuse.bytes);
  return {.bytes = bytes, .share = bytes / reuse.bytes, .extra_traffic = reuse.cost * (1 - bytes / reuse.bytes)};
}

/// The estimate once the region has what it needs for itself.
struct WithinRegion {
  double cost = 0;
  double room = 0;    ///< What is left of VTCM.
  double inputs = 0;  ///< The part of what it holds that earlier regions computed.
};

/// Tiles in flight come first; then reused data, the class that saves most traffic first.
WithinRegion run_region(double cost_before, const RegionDemand& demand, const Prices& prices) {
  WithinRegion region{.cost = cost_before + overhead(demand, prices) + demand.refetched,
                      .room = std::max(0.0, prices.assumed_room - demand.fixed),
                      .inputs = demand.inputs};
  if (!fits(demand, prices)) {
    // Tiling will cut it further, and little will stay from one task to the next.
    const double need = demand.fixed + demand.pinned;
    region.cost += demand.tasks * need * (1 + need / prices.assumed_room);
  }
  if (demand.reuse_bytes < 1) return region;
  for (std::size_t rank = demand.reuse.size() - 1; rank > 0; --rank) {
    const Kept kept = keep_what_fits(demand.reuse[rank], region.room);
    region.cost += kept.extra_traffic;
    region.room -= kept.bytes;
    region.inputs += demand.reuse[rank].inputs * kept.share;
  }
  return region;
}

/// The live tensors at one end of a region.
struct Border {
  double room = 0;
  double resident = 0;
  double traffic = 0;  ///< For those that leave VTCM there.
};

/// What is resident must fit beside the region's own needs, and before that beside its first operands.
Border at_start(const CostAtCut& from, const WithinRegion& region, const RegionDemand& demand, const LiveBytes& live,
                const Prices& prices) {
  const double room = region.room + std::min({region.inputs, from.resident, live.read});
  const double displaced = std::max(0.0, demand.arrival - from.slack);
  const double resident = std::clamp(from.resident - displaced, 0.0, room);
  return {.room = room, .resident = resident, .traffic = prices.eviction * (from.resident - resident)};
}

/// Dying inputs make way for outputs as the passes go by, so the end has other room than the start. What DDR holds too
/// leaves first, since it need not be written.
Border at_end(const Border& start, const WithinRegion& region, const RegionDemand& demand, const LiveBytes& live,
              const Prices& prices) {
  const double resident_share = live.read > 0 ? std::min(1.0, start.resident / live.read) : 0;
  const double surviving = live.read - live.dying;
  const double made = live.after - (live.before - live.dying);
  const double only_in_vtcm = std::max(0.0, start.resident - live.read) + surviving * resident_share + made;
  const double also_in_ddr = surviving * (1 - resident_share);
  const double room = region.room + std::min(demand.output, made) + std::min(region.inputs, surviving);
  const double resident = std::min(only_in_vtcm + also_in_ddr, room);
  const double spilled = std::max(0.0, only_in_vtcm - resident);
  const double dropped = std::min(also_in_ddr, only_in_vtcm + also_in_ddr - resident);
  return {.room = room, .resident = resident, .traffic = prices.eviction * spilled + dropped};
}

}  // namespace

CostAtCut cost_after_region(const CostAtCut& from, const RegionDemand& demand, const LiveBytes& live,
                            const Prices& prices) {
  const WithinRegion region = run_region(from.cost, demand, prices);
  const Border start = at_start(from, region, demand, live, prices);
  const Border end = at_end(start, region, demand, live, prices);
  // The class of reuse that saves least gets only what the live tensors leave.
  const Kept kept = keep_what_fits(demand.reuse[0], std::min(start.room - start.resident, end.room - end.resident));
  return {.cost = region.cost + start.traffic + end.traffic + kept.extra_traffic,
          .resident = end.resident,
          .slack = end.room - end.resident - demand.reuse[0].bytes * kept.share + demand.prefetch};
}

}  // namespace hexfit
