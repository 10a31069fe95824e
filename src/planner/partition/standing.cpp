#include "planner/partition/standing.h"

#include <algorithm>

namespace hexfit {
namespace {

/// Charges that are no traffic. Large pieces from DDR cannot hide behind the task before them.
double overhead(const Demand& demand, const Prices& prices) {
  constexpr double kStallPrice = 1.0 / 16;
  const double stall = std::max(0.0, demand.streamed - prices.largest_piece);
  const double oversize = std::max(0.0, demand.largest_task - prices.largest_task);
  return demand.tasks * (prices.task + oversize) + stall * kStallPrice;
}

/// Gives a class of reused data what room there is, and returns the share that it got.
double serve(const Reuse& reuse, double& room, double& cost) {
  if (reuse.bytes < 1) return 1;
  const double served = std::clamp(room, 0.0, reuse.bytes);
  room -= served;
  cost += reuse.cost * (1 - served / reuse.bytes);
  return served / reuse.bytes;
}

}  // namespace

Standing advance(const Standing& from, const Demand& demand, const Crossing& crossing, const Prices& prices) {
  double cost = from.cost + overhead(demand, prices) + demand.refetched;
  if (!fits(demand, prices)) {
    // Tiling will cut it further, and little will stay from one task to the next.
    const double need = demand.fixed + demand.pinned;
    cost += demand.tasks * need * (1 + need / prices.capacity);
  }
  double room = std::max(0.0, prices.capacity - demand.fixed);
  double inputs = demand.inputs;
  if (demand.reuse_bytes >= 1) {
    for (std::size_t rank = demand.reuse.size() - 1; rank > 0; --rank) {
      inputs += demand.reuse[rank].inputs * serve(demand.reuse[rank], room, cost);
    }
  }

  // At the start, what is resident must fit beside the region's own needs, and before that beside its first operands.
  const double start_room = room + std::min({inputs, from.resident, crossing.read});
  const double squeezed = std::max(0.0, demand.arrival - from.slack);
  const double started = std::clamp(from.resident - squeezed, 0.0, start_room);
  cost += prices.eviction * (from.resident - started);

  // Dying inputs make way for outputs as the passes go by, so the end is judged apart from the start.
  const double resident_share = crossing.read > 0 ? std::min(1.0, started / crossing.read) : 0;
  const double surviving = crossing.read - crossing.dying;
  const double made = crossing.after - (crossing.before - crossing.dying);
  const double unsaved = std::max(0.0, started - crossing.read) + surviving * resident_share + made;
  const double saved = surviving * (1 - resident_share);
  const double end_room = room + std::min(demand.output, made) + std::min(inputs, surviving);
  const double ended = std::min(unsaved + saved, end_room);
  cost += prices.eviction * std::max(0.0, unsaved - ended) + std::min(saved, unsaved + saved - ended);

  double spare = std::min(start_room - started, end_room - ended);
  const double taken = demand.reuse[0].bytes * serve(demand.reuse[0], spare, cost);
  return {.cost = cost, .resident = ended, .slack = end_room - ended - taken + demand.prefetch};
}

}  // namespace hexfit
