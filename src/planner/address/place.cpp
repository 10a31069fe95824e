#include "planner/address/place.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/stage_clock.h"
#include "base/text.h"
#include "planner/address/addresses.h"
#include "planner/address/transfers.h"
#include "planner/residency/residency.h"

namespace hexfit {
namespace {

using placing::ResidencyStage;

std::int64_t highest(const std::vector<std::int64_t>& load) { return load.empty() ? 0 : std::ranges::max(load); }

const char* describe(ResidencyStage stage) {
  switch (stage) {
    case ResidencyStage::kNothingEvicted:
      return "nothing evicted";
    case ResidencyStage::kFurthestUse:
      return "evictions by furthest next use";
    case ResidencyStage::kRounding:
      return "evictions rounded from the LP";
    case ResidencyStage::kWindows:
      return "evictions improved by MILP";
    case ResidencyStage::kExact:
      return "evictions proven least by MILP";
  }
  return "";
}

}  // namespace

Placement place(const Workload& workload, const Simulation& simulated, const Memory& memory, const Policy& policy) {
  const StageClock clock(Stage::kAddress);
  const Effort effort = policy.search ? policy.effort : Effort::kQuick;
  placing::Solver solver(policy.search ? policy.dump_mps : "");
  const placing::Timeline& timeline = simulated.timeline;
  const placing::Residency residency =
      effort == Effort::kQuick ? simulated.residency
                               : placing::best_residency(workload, timeline, memory.capacity, effort, solver);
  const placing::Addressed addressed =
      placing::assign_addresses(workload, timeline, residency.evicted, memory, effort, solver);
  if (solver.owes_a_dump()) placing::solve_fullest_step(workload, timeline, memory.capacity, solver);

  Placement placement = placing::write_transfers(workload, addressed.spans, addressed.layout);
  placement.traffic = placing::count_traffic(workload, timeline, addressed.evicted);
  placement.peak_bytes = highest(placing::load_of(addressed.spans, workload.tasks()));
  placement.bound_bytes = placement.traffic.compulsory() + residency.bound;
  placement.address_bytes = std::max<std::int64_t>(
      0, placement.traffic.total() - placing::count_traffic(workload, timeline, residency.evicted).total());
  placement.placed_by = fmt::format("{}; addresses by {}", describe(residency.stage), addressed.method);
  if (addressed.moved > 0) placement.placed_by += fmt::format(", moving {} on chip", format_bytes(addressed.moved));
  return placement;
}

Simulation simulate_eviction(const Workload& workload, std::int64_t capacity) {
  const StageClock clock(Stage::kEvict);
  placing::Timeline timeline = placing::make_timeline(workload, capacity);
  placing::Residency residency = placing::quick_residency(workload, timeline, capacity);
  return {placing::count_traffic(workload, timeline, residency.evicted), std::move(timeline), std::move(residency)};
}

std::int64_t peak_without_eviction(const Workload& workload) { return highest(placing::load_without_limit(workload)); }

}  // namespace hexfit
