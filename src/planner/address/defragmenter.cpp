#include "planner/address/defragmenter.h"

#include <algorithm>
#include <map>

#include "pack/pack.h"

namespace hexfit::placing {
namespace {

/// Up to this many buffers, the full MILP may take the whole workload.
constexpr std::size_t kSmall = 40;
/// The share of all traffic that evictions may add in order to avoid moves.
constexpr double kMostAdded = 0.0025;
/// A byte through DDR is taken to cost as much as this many moved on chip.
constexpr std::int64_t kMovesPerByte = 4;

/// The pinned spans come first. All are cut to the steps at which the others start.
AddressProblem problem_around(const AddressSweep& sweep, const SpanWindow& window) {
  AddressProblem problem;
  for (const std::int32_t span : window.pinned) {
    problem.spans.push_back(sweep.spans()[span]);
    problem.pins.push_back(sweep.address_now(span));
  }
  problem.spans.insert(problem.spans.end(), sweep.spans().begin() + window.begin, sweep.spans().begin() + window.end);
  for (Span& span : problem.spans) {
    span.first = std::max(span.first, sweep.spans()[window.begin].first);
    span.last = std::min(span.last, sweep.spans()[window.end - 1].first);
  }
  return problem;
}

}  // namespace

std::optional<Addresses> pack_spans(std::span<const Span> spans, const Addresses& pins, const Memory& memory,
                                    std::int64_t steps) {
  std::vector<pack::Buffer> buffers;
  buffers.reserve(spans.size());
  for (const Span& span : spans) buffers.push_back({span.first, span.last + 1, span.size, memory.block});
  for (std::size_t i = 0; i < pins.size(); ++i) buffers[i].pin = pins[i];
  pack::Result result = pack::pack(buffers, {.capacity = memory.capacity.count(), .steps = steps});
  return result.status == pack::Status::kPacked ? std::optional(std::move(result.offsets)) : std::nullopt;
}

Defragmenter::Defragmenter(const Workload& workload, const Timeline& timeline, Evicted evicted, const Memory& memory,
                           const DefragmentingBudget& budget, Solver& solver)
    : workload_(workload),
      timeline_(timeline),
      evicted_(std::move(evicted)),
      memory_(memory),
      budget_(budget),
      solver_(solver),
      traffic_(count_traffic(workload, timeline, evicted_)) {
  // A workload that fits with nothing evicted stays so, and a small one keeps its optimum.
  if (traffic_.avoidable() > 0 && timeline.lives.size() > kSmall) {
    allowance_ = static_cast<std::int64_t>(kMostAdded * static_cast<double>(traffic_.total()));
  }
}

std::optional<Addresses> Defragmenter::solve_whole() {
  if (budget_.milps == 0 || timeline_.lives.empty() || timeline_.lives.size() > kSmall) return std::nullopt;
  AddressProblem problem{timeline_.lives, Addresses(timeline_.lives.size(), -1), {}, traffic_.avoidable()};
  const std::vector<std::size_t> gaps = add_gaps(problem, Evicted(evicted_.size()));
  const auto solution = solve(problem, 0.5);
  if (!solution) return std::nullopt;
  std::ranges::fill(evicted_, 0);
  return adopt(problem, *solution, gaps, 0).second;
}

bool Defragmenter::repack(AddressSweep& sweep) {
  const SpanWindow window = sweep.around_step(100, 30);
  const std::int64_t pairs = (std::ssize(window.pinned) + window.end - window.begin) * (std::ssize(window.pinned) + 10);
  if (pairs > budget_.repack_pairs) return false;
  budget_.repack_pairs -= pairs;
  const AddressProblem problem = problem_around(sweep, window);
  auto addresses = pack_spans(problem.spans, problem.pins, memory_, 10 * std::ssize(problem.spans));
  if (!addresses) return false;
  addresses->erase(addresses->begin(), addresses->begin() + std::ssize(window.pinned));
  sweep.redo(window, *addresses);
  return true;
}

bool Defragmenter::solve_window(AddressSweep& sweep) {
  const std::int64_t most_cost = std::min(allowance_, sweep.bytes_to_move() / kMovesPerByte);
  if (budget_.milps <= 0 || most_cost < memory_.block) return false;
  const SpanWindow window = sweep.around_step(4, 2);
  AddressProblem problem = problem_around(sweep, window);
  problem.pins.resize(problem.spans.size(), -1);
  problem.most_cost = most_cost;
  const std::vector<std::size_t> gaps = add_gaps(problem, evicted_);
  const auto solution = solve(problem, static_cast<double>(most_cost) / 4);
  if (!solution) return false;
  allowance_ -= solution->cost;
  auto [spans, addresses] = adopt(problem, *solution, gaps, window.begin);
  sweep.replace_spans(std::move(spans), window);
  sweep.redo(window, addresses);
  return true;
}

/// Adds the gaps within the problem's spans that it can afford, and returns their numbers. A plan without spills may
/// only reread.
std::vector<std::size_t> Defragmenter::add_gaps(AddressProblem& problem, const Evicted& evicted) const {
  std::multimap<std::int32_t, std::int32_t> spans_of;
  for (std::int32_t i = 0; i < std::ssize(problem.spans); ++i) spans_of.emplace(problem.spans[i].buffer, i);
  std::vector<bool> stored(workload_.buffers.size());
  for (std::size_t id = 0; id < evicted.size(); ++id) {
    if (evicted[id]) stored[timeline_.gaps[id].buffer] = true;
  }
  std::vector<std::size_t> gaps;
  for (std::size_t id = 0; id < evicted.size(); ++id) {
    const Gap& gap = timeline_.gaps[id];
    const EvictionCost cost = eviction_cost(workload_.buffers[gap.buffer]);
    const std::int64_t store = stored[gap.buffer] ? 0 : cost.once;
    if ((cost.spills && traffic_.spill == 0) || cost.each + store > problem.most_cost) continue;
    for (auto [at, end] = spans_of.equal_range(gap.buffer); at != end; ++at) {
      const Span& span = problem.spans[at->second];
      if (gap.last < span.first || gap.first > span.last) continue;
      problem.gaps.push_back({at->second, gap, cost.each, store});
      gaps.push_back(id);
    }
  }
  return gaps;
}

std::optional<AddressSolution> Defragmenter::solve(const AddressProblem& problem, double gap) {
  --budget_.milps;
  return solve_full_milp(problem, memory_, budget_.milp_pairs, {.nodes = budget_.milp_nodes, .gap = gap}, solver_);
}

/// Evicts the gaps that the solution does. Returns the new spans, and the address of each from `begin` on that the
/// solution places.
std::pair<std::vector<Span>, Addresses> Defragmenter::adopt(const AddressProblem& problem,
                                                            const AddressSolution& solution,
                                                            const std::vector<std::size_t>& gaps, std::size_t begin) {
  std::map<std::pair<std::int32_t, std::int32_t>, std::int64_t> starts;
  for (std::size_t i = 0; i < problem.spans.size(); ++i) {
    starts[{problem.spans[i].buffer, problem.spans[i].first}] = solution.starts[i];
  }
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const auto& [span, gap, cost, store] = problem.gaps[i];
    evicted_[gaps[i]] = solution.evicted[i];
    if (gap.last < problem.spans[span].last) starts[{gap.buffer, gap.last + 1}] = solution.returns[i];
  }
  std::vector<Span> spans = resident_spans(workload_, timeline_, evicted_);
  Addresses addresses;
  for (const Span& span : std::span(spans).subspan(begin)) {
    const auto start = starts.find({span.buffer, span.first});
    if (start == starts.end()) break;
    addresses.push_back(start->second);
  }
  return {std::move(spans), std::move(addresses)};
}

}  // namespace hexfit::placing
