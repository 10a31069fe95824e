#include "planner/address/addresses.h"

#include <algorithm>

#include "base/stage_clock.h"
#include "planner/address/backtrack.h"
#include "planner/address/defragmenter.h"

namespace hexfit::placing {
namespace {

struct AddressBudget {
  std::int64_t backtracking_nodes = 0;
  std::int64_t packer_steps = 0;
  /// Evictions keep VTCM full for steps on end, and then only few spans ever pack.
  std::int64_t most_tight_spans = 0;
  int most_fragmented_steps = 0;  ///< With more, defragmenting the first few would change little.
  DefragmentingBudget defragmenting;
};

AddressBudget budget_for(Effort effort) {
  if (effort == Effort::kQuick) return {.backtracking_nodes = 1'000'000, .most_tight_spans = 3000};
  if (effort == Effort::kNormal)
    return {.backtracking_nodes = 1'000'000,
            .packer_steps = 60'000,
            .most_tight_spans = 3000,
            .most_fragmented_steps = 60,
            .defragmenting = {.repack_pairs = 200'000, .milps = 1, .milp_pairs = 400, .milp_nodes = 20}};
  return {.backtracking_nodes = 20'000'000,
          .packer_steps = 2'000'000,
          .most_tight_spans = 50'000,
          .most_fragmented_steps = 1000,
          .defragmenting = {.repack_pairs = 10'000'000, .milps = 20, .milp_pairs = 1500, .milp_nodes = 500}};
}

/// One address for each span for all its life, and the method.
std::optional<std::pair<Addresses, const char*>> without_moves(const std::vector<Span>& spans, const Memory& memory,
                                                               const AddressBudget& budget) {
  if (budget.packer_steps > 0) {
    const std::int64_t steps = std::min(budget.packer_steps, budget.packer_steps / 30 + 30 * std::ssize(spans));
    if (auto addresses = pack_spans(spans, {}, memory, steps)) return std::pair(std::move(*addresses), "the packer");
  }
  const std::int64_t nodes =
      std::min(budget.backtracking_nodes, budget.backtracking_nodes / 100 + 200 * std::ssize(spans));
  if (auto addresses = allocate_longest_first(spans, memory, nodes)) {
    return std::pair(std::move(*addresses), "backtracking, longest lifetime first");
  }
  return std::nullopt;
}

Addressed result_of(const AddressSweep& sweep, Evicted evicted, std::string method) {
  Addressed result{std::move(evicted), sweep.spans(), sweep.map(), 0, std::move(method)};
  for (const Move& move : result.map.moves) result.moved += result.spans[move.span].size;
  return result;
}

Addressed plain_sweep(const std::vector<Span>& spans, const Evicted& evicted, const Memory& memory, Fit fit) {
  AddressSweep sweep(spans, memory.capacity.count(), fit);
  while (sweep.advance()) sweep.make_room();
  return result_of(sweep, evicted, "a sweep");
}

Addressed defragmented_sweep(const std::vector<Span>& spans, const Memory& memory, Fit fit,
                             Defragmenter& defragmenter) {
  AddressSweep sweep(spans, memory.capacity.count(), fit);
  bool repacked = false;
  bool solved = false;
  while (sweep.advance()) {
    if (sweep.bytes_to_move() > 0 && defragmenter.repack(sweep)) {
      repacked = true;
    } else if (defragmenter.solve_window(sweep)) {
      solved = true;
    } else {
      sweep.make_room();
    }
  }
  return result_of(sweep, defragmenter.evicted(),
                   std::string("a sweep") + (repacked ? ", the packer on windows" : "") +
                       (solved ? ", the full MILP on windows" : ""));
}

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

Addressed by_first_method_that_works(const Workload& workload, const Timeline& timeline, const Evicted& evicted,
                                     const Memory& memory, Effort effort, Solver& solver) {
  const AddressBudget budget = budget_for(effort);
  std::vector<Span> spans = resident_spans(workload, timeline, evicted);
  Defragmenter defragmenter(workload, timeline, evicted, memory, budget.defragmenting, solver);

  const bool too_tight = spans.size() > timeline.lives.size() && std::ssize(spans) > budget.most_tight_spans;
  if (auto fixed = too_tight ? std::nullopt : without_moves(spans, memory, budget)) {
    if (solver.dumps())
      (void)defragmenter.solve_whole();  // The plan does not need the answer, but a dump shows the problem.
    return {evicted, std::move(spans), {std::move(fixed->first)}, 0, fixed->second};
  }
  if (auto addresses = defragmenter.solve_whole()) {
    const Evicted& chosen = defragmenter.evicted();
    return {chosen, resident_spans(workload, timeline, chosen), {std::move(*addresses)}, 0, "the full MILP"};
  }

  Fit fit = Fit::kByLifetime;
  Addressed best = plain_sweep(spans, evicted, memory, fit);
  if (effort == Effort::kQuick) return best;
  const auto improves = [&](Addressed other) {
    const bool better = other.moved < best.moved;
    if (better) best = std::move(other);
    return better;
  };
  // Moves are cheap beside DDR traffic, so a second sweep pays only where they are many and a sweep is quick.
  constexpr std::int64_t kLongestRetried = 50'000'000;
  const bool retry = effort == Effort::kMax || (2 * best.moved > count_traffic(workload, timeline, evicted).total() &&
                                                total_length(spans) <= kLongestRetried);
  if (retry && improves(plain_sweep(spans, evicted, memory, Fit::kBySize))) fit = Fit::kBySize;
  if (best.moved > 0 && count_fragmented_steps(best.map) <= budget.most_fragmented_steps)
    improves(defragmented_sweep(spans, memory, fit, defragmenter));
  return best;
}

}  // namespace

Addressed assign_addresses(const Workload& workload, const Residency& residency, const Memory& memory, Effort effort,
                           Solver& solver) {
  const StageClock clock(Stage::kAddress);
  Addressed addressed =
      by_first_method_that_works(workload, residency.timeline, residency.evictions.evicted, memory, effort, solver);
  if (solver.owes_a_dump()) solve_fullest_step(workload, residency.timeline, memory.capacity, solver);
  return addressed;
}

}  // namespace hexfit::placing
