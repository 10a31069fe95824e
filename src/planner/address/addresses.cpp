#include "planner/address/addresses.h"

#include "base/stage_clock.h"
#include "planner/address/placers.h"

namespace hexfit::placing {
namespace {

/// The steps of all spans, summed. A sweep's time follows it.
std::int64_t total_length(const std::vector<Span>& spans) {
  std::int64_t length = 0;
  for (const Span& span : spans) length += span.last - span.first + 1;
  return length;
}

int count_fragmented_steps(const AddressMap& map) {
  int steps = 0;
  for (std::size_t i = 0; i < map.moves.size(); ++i) {
    steps += i == 0 || map.moves[i].step != map.moves[i - 1].step ? 1 : 0;
  }
  return steps;
}

/// Of the sweeps that are worth making, the one that moves least.
Addressed best_sweep(const PlacerInput& input, std::int64_t traffic, bool with_packer) {
  Fit fit = Fit::kByLifetime;
  Addressed best = by_sweep(input, fit);
  if (input.effort == Effort::kQuick) return best;
  const auto improves = [&](Addressed other) {
    const bool better = other.moved < best.moved;
    if (better) best = std::move(other);
    return better;
  };
  // Moves are cheap beside DDR traffic, so a second sweep pays only where they are many and a sweep is quick.
  const bool thorough = input.effort == Effort::kMax;
  constexpr std::int64_t kLongestRetried = 50'000'000;
  const bool retry = thorough || (2 * best.moved > traffic && total_length(input.spans) <= kLongestRetried);
  if (retry && improves(by_sweep(input, Fit::kBySize))) fit = Fit::kBySize;
  // With many fragmented steps, repacking the first few would change little.
  if (with_packer && best.moved > 0 && count_fragmented_steps(best.map) <= (thorough ? 1000 : 60)) {
    improves(by_sweep(input, fit, thorough ? 10'000'000 : 200'000));
  }
  return best;
}

/// Evictions keep VTCM full for steps on end, and then only few spans ever pack.
bool may_pack_whole(const PlacerInput& input, const Timeline& timeline) {
  const std::size_t most_tight_spans = input.effort == Effort::kMax ? 50'000 : 3000;
  return input.spans.size() == timeline.lives.size() || input.spans.size() <= most_tight_spans;
}

/// It is quicker than the packer where spans have few neighbours, and packs little that the packer does not.
std::optional<Addressed> by_quick_backtracking(const PlacerInput& input) {
  const std::int64_t longest = std::min<std::int64_t>(500'000, 5000 + 100 * std::ssize(input.spans));
  return total_length(input.spans) <= longest ? by_backtracking(input, WhenStuck::kGiveUp) : std::nullopt;
}

}  // namespace

Addressed assign_addresses(const Workload& workload, const Residency& residency, const Memory& memory,
                           const Policy& policy, Solver& solver) {
  const StageClock clock(Stage::kAddress);
  const Timeline& timeline = residency.timeline;
  const PlacerInput input{workload, resident_spans(workload, timeline, residency.evictions.evicted), memory,
                          policy.effort};
  const Placer placer = policy.methods.placer;
  if (placer == Placer::kBacktrack) return by_backtracking(input, WhenStuck::kEvict).value();
  if (placer == Placer::kMilp) return by_full_milp(input, timeline, solver);
  if (placer != Placer::kSweep && may_pack_whole(input, timeline)) {
    const bool quick = placer == Placer::kAuto && policy.effort == Effort::kQuick;
    std::optional<Addressed> whole = quick ? by_quick_backtracking(input) : by_packing_whole(input);
    if (whole) return std::move(*whole);
  }
  if (placer == Placer::kPacker) return by_packing_windows(input);
  return best_sweep(input, residency.traffic.total(), placer == Placer::kAuto);
}

}  // namespace hexfit::placing
