#include "place/place.h"

#include <algorithm>
#include <limits>

#include "place/backtrack.h"
#include "place/eviction.h"
#include "place/sweep.h"
#include "place/transfers.h"

namespace hexfit {
namespace {

std::int64_t highest(const std::vector<std::int64_t>& load) { return load.empty() ? 0 : std::ranges::max(load); }

placing::Evicted furthest_next_use(const Workload& workload, const placing::Timeline& timeline, std::int64_t capacity) {
  const placing::Part problem = placing::make_cover(workload, timeline, capacity);
  placing::Evicted evicted(timeline.gaps.size());
  problem.copy_back(placing::evict_furthest(problem.cover), evicted);
  return evicted;
}

}  // namespace

Placement place(const Workload& workload, const Memory& memory, const Policy& /*policy*/) {
  const placing::Timeline timeline = placing::make_timeline(workload, memory.capacity);
  const placing::Evicted evicted = furthest_next_use(workload, timeline, memory.capacity);
  const std::vector<placing::Span> spans = placing::resident_spans(workload, timeline, evicted);
  placing::Layout layout;
  auto addresses = placing::allocate_longest_first(spans, memory, 1'000'000);
  if (addresses) {
    layout.addresses = *addresses;
  } else {
    layout = placing::sweep_addresses(spans, memory.capacity);
  }
  Placement placement = placing::write_transfers(workload, spans, layout);
  placement.traffic = placing::count_traffic(workload, timeline, evicted);
  placement.peak_bytes = highest(placing::load_of(spans, workload.tasks()));
  placement.bound_bytes = placement.traffic.compulsory();
  placement.placed_by = addresses ? "furthest-next-use eviction, backtracking" : "furthest-next-use eviction, sweep";
  return placement;
}

Traffic simulate_eviction(const Workload& workload, std::int64_t capacity) {
  const placing::Timeline timeline = placing::make_timeline(workload, capacity);
  return placing::count_traffic(workload, timeline, furthest_next_use(workload, timeline, capacity));
}

std::int64_t peak_without_eviction(const Workload& workload) {
  return highest(placing::make_timeline(workload, std::numeric_limits<std::int64_t>::max()).load);
}

}  // namespace hexfit
