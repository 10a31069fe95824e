#include "planner/address/placers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "pack/pack.h"
#include "planner/address/rolling_windows.h"
#include "planner/address/sweep.h"

namespace hexfit::placing {
namespace {

using Addresses = std::vector<std::int64_t>;

/// The packer's addresses, if it finds some in `steps`. `pins` are for the first spans, and may be `kUnplaced`.
std::optional<Addresses> pack_spans(std::span<const Span> spans, const Addresses& pins, const Memory& memory,
                                    std::int64_t steps) {
  std::vector<pack::Buffer> buffers;
  buffers.reserve(spans.size());
  for (const Span& span : spans) buffers.push_back({span.first, span.last + 1, span.size, memory.block});
  for (std::size_t i = 0; i < pins.size(); ++i) {
    if (pins[i] != kUnplaced) buffers[i].pin = pins[i];
  }
  pack::Result result = pack::pack(buffers, {.capacity = memory.capacity.count(), .steps = steps});
  return result.status == pack::Status::kPacked ? std::optional(std::move(result.offsets)) : std::nullopt;
}

/// With the evictions of `solution`, or with none.
std::optional<AddressSolution> pack_window(const AddressProblem& problem, AddressSolution solution, bool evicts,
                                           const Memory& memory) {
  if (!evicts) std::ranges::fill(solution.evicted, 0);
  std::vector<Span> spans = problem.spans;
  std::vector<std::size_t> after_gap;
  for (std::size_t i = 0; i < problem.gaps.size(); ++i) {
    const auto& [id, gap, cost, store] = problem.gaps[i];
    const bool returns = solution.evicted[i] != 0 && gap.last < spans[id].last;
    after_gap.push_back(returns ? spans.size() : id);
    if (returns) spans.push_back({gap.buffer, gap.last + 1, spans[id].last, spans[id].size});
    if (solution.evicted[i] != 0) spans[id].last = std::max(gap.first, spans[id].first) - 1;
  }
  const std::optional<Addresses> addresses = pack_spans(spans, problem.pins, memory, 20 * std::ssize(spans));
  if (!addresses) return std::nullopt;
  std::copy_n(addresses->begin(), solution.starts.size(), solution.starts.begin());
  for (std::size_t i = 0; i < after_gap.size(); ++i) solution.returns[i] = (*addresses)[after_gap[i]];
  return solution;
}

Addressed result_of(const Occupancy& occupancy, std::string method) {
  auto [spans, map] = occupancy.result();
  return {std::move(spans), std::move(map), std::move(method)};
}

/// Runs `solve` on each window. Where it finds nothing, the start stands, and the method's name says so.
template <typename Solve>
Addressed by_windows(const PlacerInput& input, const char* method, std::size_t most_spans, Solve&& solve) {
  Occupancy occupancy(input.workload, input.spans);
  std::int64_t windows = 0;
  std::int64_t unsolved = 0;
  place_by_windows(occupancy, input.memory, most_spans,
                   [&](const AddressProblem& problem, const AddressSolution& start) {
                     const std::optional<AddressSolution> solution = solve(problem, start);
                     ++(solution ? windows : unsolved);
                     return solution.value_or(start);
                   });
  const std::string rest = unsolved == 0 ? "" : fmt::format(" and first fit on {}", unsolved);
  return result_of(occupancy,
                   fmt::format("{} on {} rolling window{}{}", method, windows, windows == 1 ? "" : "s", rest));
}

std::optional<Addressed> by_whole_milp(const PlacerInput& input, const Timeline& timeline, Solver& solver) {
  AddressProblem problem{timeline.lives, Addresses(timeline.lives.size(), kUnplaced)};
  std::map<std::int32_t, std::int32_t> life_of;
  for (const Span& life : timeline.lives) life_of.emplace(life.buffer, life_of.size());
  for (const Gap& gap : timeline.gaps) {
    const EvictionCost cost = eviction_cost(input.workload.buffers[gap.buffer]);
    problem.gaps.push_back({life_of[gap.buffer], gap, cost.each, cost.once});
    problem.most_cost += cost.each + cost.once;
  }
  const Limits limits{.nodes = input.effort == Effort::kMax ? 20'000 : 1000, .gap = 0.5};
  const std::optional<AddressSolution> solution = solve_full_milp(problem, input.memory, limits, solver);
  if (!solution) return std::nullopt;
  std::map<std::pair<std::int32_t, std::int32_t>, std::int64_t> starts;  // By buffer and first step.
  for (const Span& life : timeline.lives) starts[{life.buffer, life.first}] = solution->starts[life_of[life.buffer]];
  for (std::size_t i = 0; i < timeline.gaps.size(); ++i) {
    starts[{timeline.gaps[i].buffer, timeline.gaps[i].last + 1}] = solution->returns[i];
  }
  Addressed result{.spans = resident_spans(input.workload, timeline, solution->evicted),
                   .method = "the full MILP, whole",
                   .chose_evictions = true};
  for (const Span& span : result.spans) result.map.addresses.push_back(starts.at({span.buffer, span.first}));
  return result;
}

/// Gets the sweep past its fragmented step, or leaves it as it is.
bool repack(AddressSweep& sweep, const Memory& memory, std::int64_t& pairs_left) {
  const SpanWindow window = sweep.around_step(100, 30);
  const std::int64_t pairs = (std::ssize(window.pinned) + window.end - window.begin) * (std::ssize(window.pinned) + 10);
  if (pairs > pairs_left) return false;
  pairs_left -= pairs;
  std::vector<Span> spans;
  Addresses pins;
  for (const std::int32_t span : window.pinned) {
    spans.push_back(sweep.spans()[span]);
    pins.push_back(sweep.address_now(span));
  }
  spans.insert(spans.end(), sweep.spans().begin() + window.begin, sweep.spans().begin() + window.end);
  for (Span& span : spans) {
    span.first = std::max(span.first, sweep.spans()[window.begin].first);
    span.last = std::min(span.last, sweep.spans()[window.end - 1].first);
  }
  const std::optional<Addresses> addresses = pack_spans(spans, pins, memory, 10 * std::ssize(spans));
  if (addresses) sweep.redo(window, {addresses->begin() + std::ssize(pins), addresses->end()});
  return addresses.has_value();
}

}  // namespace

std::optional<Addressed> by_backtracking(const PlacerInput& input, WhenStuck when_stuck) {
  Occupancy occupancy(input.workload, input.spans);
  const int nodes = input.effort == Effort::kMax ? 2000 : 100;
  if (!allocate_longest_first(occupancy, input.memory, nodes, when_stuck)) return std::nullopt;
  return result_of(occupancy, "backtracking, longest lifetime first");
}

Addressed by_full_milp(const PlacerInput& input, const Timeline& timeline, Solver& solver) {
  constexpr std::size_t kMostWhole = 40;  // Buffers and gaps.
  if (!timeline.lives.empty() && timeline.lives.size() + timeline.gaps.size() <= kMostWhole) {
    if (std::optional<Addressed> whole = by_whole_milp(input, timeline, solver)) return std::move(*whole);
  }
  const bool thorough = input.effort == Effort::kMax;
  // A search takes far longer than checking a start. So it is made only where this share of all traffic is at stake,
  // and the window is not too large.
  const double stake =
      (thorough ? 0.00005 : 0.0005) * static_cast<double>(count_traffic(input.workload, input.spans).total());
  const std::size_t most_searched = thorough ? 250 : 100;
  return by_windows(input, "the full MILP", thorough ? 12 : 6, [&](const auto& problem, const auto& start) {
    const bool searched = problem.spans.size() + problem.gaps.size() <= most_searched;
    const double gap = searched ? stake : static_cast<double>(start.cost + 1);
    return solve_full_milp(problem, input.memory, {.nodes = thorough ? 200 : 10, .gap = gap, .presolve = false}, solver,
                           &start);
  });
}

std::optional<Addressed> by_packing_whole(const PlacerInput& input) {
  const std::int64_t most = input.effort == Effort::kMax ? 2'000'000 : 60'000;
  auto addresses = pack_spans(input.spans, {}, input.memory, std::min(most, most / 30 + 30 * std::ssize(input.spans)));
  if (!addresses) return std::nullopt;
  return Addressed{input.spans, {std::move(*addresses)}, "the packer"};
}

Addressed by_packing_windows(const PlacerInput& input) {
  return by_windows(input, "the packer", 100, [&](const auto& problem, const auto& start) {
    const std::optional<AddressSolution> solution = pack_window(problem, start, false, input.memory);
    return solution ? solution : pack_window(problem, start, true, input.memory);
  });
}

Addressed by_sweep(const PlacerInput& input, Fit fit, std::int64_t repack_pairs) {
  AddressSweep sweep(input.spans, input.memory.capacity.count(), fit);
  bool repacked = false;
  while (sweep.advance()) {
    if (repack_pairs > 0 && sweep.bytes_to_move() > 0 && repack(sweep, input.memory, repack_pairs)) {
      repacked = true;
    } else {
      sweep.make_room();
    }
  }
  Addressed result{input.spans, sweep.map(), repacked ? "a sweep, the packer on windows" : "a sweep"};
  for (const Move& move : result.map.moves) result.moved += result.spans[move.span].size;
  return result;
}

}  // namespace hexfit::placing
