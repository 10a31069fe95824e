#include "place/addresses.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/text.h"
#include "pack/pack.h"
#include "place/backtrack.h"
#include "place/full_milp.h"
#include "place/sweep.h"

namespace hexfit::placing {
namespace {

/// Up to this many buffers, the full MILP may take the whole workload.
constexpr std::size_t kSmall = 40;
/// The share of all traffic that evictions may add in order to avoid moves.
constexpr double kMostAdded = 0.0025;
/// A byte through DDR is taken to cost as much as this many moved on chip.
constexpr std::int64_t kMovesPerByte = 4;

struct Budget {
  std::int64_t backtracking;
  std::int64_t packing;
  std::int64_t repacking;
  int milps;
  std::size_t milp_pairs;
  int milp_nodes;
};

Budget budget_for(Effort effort) {
  if (effort == Effort::kQuick) return {.backtracking = 1'000'000};
  if (effort == Effort::kNormal) return {1'000'000, 60'000, 60'000, 1, 400, 20};
  return {20'000'000, 2'000'000, 4'000'000, 20, 1500, 500};
}

class Addresser {
 public:
  Addresser(const Workload& workload, const Timeline& timeline, Evicted evicted, const Memory& memory, Effort effort,
            Solver& solver)
      : workload_(workload),
        timeline_(timeline),
        memory_(memory),
        budget_(budget_for(effort)),
        solver_(solver),
        evicted_(std::move(evicted)),
        traffic_(count_traffic(workload, timeline, evicted_)) {
    // A workload that fits with nothing evicted stays so, and a small one keeps its optimum.
    if (traffic_.avoidable() > 0 && timeline.lives.size() > kSmall) {
      allowance_ = static_cast<std::int64_t>(kMostAdded * static_cast<double>(traffic_.total()));
    }
  }

  Addressed run() {
    std::vector<Span> spans = resident_spans(workload_, timeline_, evicted_);
    if (auto addresses = without_moves(spans)) return finish(std::move(spans), {std::move(*addresses)});
    if (auto whole = solve_whole()) return std::move(*whole);

    Sweep sweep(std::move(spans), memory_.capacity);
    methods_ = {"a sweep"};
    while (sweep.advance()) {
      if (sweep.bytes_to_move() > 0 && (repack(sweep) || solve_window(sweep))) continue;
      sweep.make_room();
    }
    return finish(sweep.spans(), sweep.layout());
  }

 private:
  using Addresses = std::vector<std::int64_t>;

  void note(const char* method) {
    if (std::ranges::find(methods_, method) == methods_.end()) methods_.emplace_back(method);
  }

  Addressed finish(std::vector<Span> spans, Layout layout) {
    std::string method = fmt::format("{}", fmt::join(methods_, ", "));
    std::int64_t moved = 0;
    for (const Move& move : layout.moves) moved += spans[move.span].size;
    if (moved > 0) method += fmt::format(", moving {} on chip", format_bytes(moved));
    return {std::move(evicted_), std::move(spans), std::move(layout), std::move(method)};
  }

  /// `pins` are for the first spans. Takes what it spends from `budget`.
  [[nodiscard]] std::optional<Addresses> packed(std::span<const Span> spans, const Addresses& pins, std::int64_t steps,
                                                std::int64_t& budget) const {
    std::vector<pack::Buffer> buffers;
    for (const Span& span : spans) buffers.push_back({span.first, span.last + 1, span.size, memory_.block});
    for (std::size_t i = 0; i < pins.size(); ++i) buffers[i].pin = pins[i];
    pack::Result result = pack::pack(buffers, {.capacity = memory_.capacity, .steps = steps});
    budget -= std::max<std::int64_t>(result.steps, std::ssize(spans));
    return result.status == pack::Status::kPacked ? std::optional(std::move(result.offsets)) : std::nullopt;
  }

  std::optional<Addresses> without_moves(const std::vector<Span>& spans) {
    if (std::ssize(spans) <= budget_.packing) {
      const std::int64_t steps = std::min(budget_.packing, 2000 + 20 * std::ssize(spans));
      if (auto addresses = packed(spans, {}, steps, budget_.packing)) {
        note("the packer");
        return addresses;
      }
    }
    note("backtracking, longest lifetime first");
    return allocate_longest_first(spans, memory_, std::min(budget_.backtracking, 10'000 + 200 * std::ssize(spans)));
  }

  /// A gap that is kept now, and what evicting it would add.
  [[nodiscard]] std::optional<Break> as_break(const Gap& gap, std::int32_t span, bool stored) const {
    const Buffer& buffer = workload_.buffers[gap.buffer];
    const EvictionCost cost = eviction_cost(buffer);
    if (cost.spills && traffic_.spill == 0) return std::nullopt;
    return Break{span, gap, cost.each, stored ? 0 : cost.once};
  }

  /// Evicts the gaps that the solution does. Returns the new spans, and the address of each from `begin` on that the
  /// solution places.
  std::pair<std::vector<Span>, Addresses> adopt(const AddressProblem& problem, const AddressSolution& solution,
                                                const std::vector<std::size_t>& gaps, std::size_t begin) {
    std::map<std::pair<std::int32_t, std::int32_t>, std::int64_t> starts;
    for (std::size_t i = 0; i < problem.spans.size(); ++i) {
      starts[{problem.spans[i].buffer, problem.spans[i].first}] = solution.starts[i];
    }
    for (std::size_t i = 0; i < gaps.size(); ++i) {
      const auto& [span, gap, cost, store] = problem.breaks[i];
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

  [[nodiscard]] std::optional<AddressSolution> solve(const AddressProblem& problem, double gap) {
    --budget_.milps;
    return solve_full_milp(problem, memory_, budget_.milp_pairs, {.nodes = budget_.milp_nodes, .gap = gap}, solver_);
  }

  /// Looks for other evictions that cost no more, and that can be packed.
  std::optional<Addressed> solve_whole() {
    if (budget_.milps == 0 || timeline_.lives.size() > kSmall || traffic_.avoidable() == 0) return std::nullopt;
    AddressProblem problem{timeline_.lives, Addresses(timeline_.lives.size(), -1), {}, traffic_.avoidable()};
    std::vector<std::size_t> gaps;
    for (std::size_t id = 0; id < timeline_.gaps.size(); ++id) {
      const Gap& gap = timeline_.gaps[id];
      const auto span = std::ranges::find(problem.spans, gap.buffer, &Span::buffer) - problem.spans.begin();
      if (const auto pause = as_break(gap, span, false)) {
        problem.breaks.push_back(*pause);
        gaps.push_back(id);
      }
    }
    const auto solution = solve(problem, 0.5);
    if (!solution) return std::nullopt;
    methods_ = {"the full MILP"};
    auto [spans, addresses] = adopt(problem, *solution, gaps, 0);
    return finish(std::move(spans), {std::move(addresses)});
  }

  /// The pinned spans come first. All are cut to the steps at which the others start.
  static AddressProblem problem_around(const Sweep& sweep, const Neighbourhood& near) {
    AddressProblem problem;
    for (const std::int32_t span : near.pinned) {
      problem.spans.push_back(sweep.spans()[span]);
      problem.pins.push_back(sweep.address_now(span));
    }
    problem.spans.insert(problem.spans.end(), sweep.spans().begin() + near.begin, sweep.spans().begin() + near.end);
    for (Span& span : problem.spans) {
      span.first = std::max(span.first, sweep.spans()[near.begin].first);
      span.last = std::min(span.last, sweep.spans()[near.end - 1].first);
    }
    return problem;
  }

  bool repack(Sweep& sweep) {
    if (budget_.repacking <= 0) return false;
    const Neighbourhood near = sweep.around_jam(100, 30);
    const AddressProblem problem = problem_around(sweep, near);
    auto addresses = packed(problem.spans, problem.pins, 10 * std::ssize(problem.spans), budget_.repacking);
    if (!addresses) return false;
    addresses->erase(addresses->begin(), addresses->begin() + std::ssize(near.pinned));
    sweep.redo(near, *addresses);
    note("the packer on windows");
    return true;
  }

  /// Adds the kept gaps that meet the problem's spans as breaks, and returns their numbers.
  std::vector<std::size_t> add_breaks(AddressProblem& problem) const {
    std::multimap<std::int32_t, std::int32_t> spans_of;
    for (std::int32_t i = 0; i < std::ssize(problem.spans); ++i) spans_of.emplace(problem.spans[i].buffer, i);
    std::vector<bool> stored(workload_.buffers.size());
    for (std::size_t id = 0; id < evicted_.size(); ++id) {
      if (evicted_[id]) stored[timeline_.gaps[id].buffer] = true;
    }
    std::vector<std::size_t> gaps;
    for (std::size_t id = 0; id < evicted_.size(); ++id) {
      const Gap& gap = timeline_.gaps[id];
      for (auto [at, end] = spans_of.equal_range(gap.buffer); at != end; ++at) {
        const Span& span = problem.spans[at->second];
        if (gap.last < span.first || gap.first > span.last) continue;
        const auto pause = as_break(gap, at->second, stored[gap.buffer]);
        if (!pause || pause->cost + pause->store > problem.most_cost) continue;
        problem.breaks.push_back(*pause);
        gaps.push_back(id);
      }
    }
    return gaps;
  }

  /// Where no packing was found: looks for evictions that cost less than the moves would.
  bool solve_window(Sweep& sweep) {
    const std::int64_t most_cost = std::min(allowance_, sweep.bytes_to_move() / kMovesPerByte);
    if (budget_.milps <= 0 || most_cost < memory_.block) return false;
    const Neighbourhood near = sweep.around_jam(4, 2);
    AddressProblem problem = problem_around(sweep, near);
    problem.pins.resize(problem.spans.size(), -1);
    problem.most_cost = most_cost;
    const std::vector<std::size_t> gaps = add_breaks(problem);
    const auto solution = solve(problem, static_cast<double>(most_cost) / 4);
    if (!solution) return false;
    allowance_ -= solution->cost;
    auto [spans, addresses] = adopt(problem, *solution, gaps, near.begin);
    sweep.replace_spans(std::move(spans), near);
    sweep.redo(near, addresses);
    note("the full MILP on windows");
    return true;
  }

  const Workload& workload_;
  const Timeline& timeline_;
  Memory memory_;
  Budget budget_;
  Solver& solver_;
  Evicted evicted_;
  Traffic traffic_;  // As residency left it.
  std::int64_t allowance_ = 0;
  std::vector<std::string> methods_;
};

}  // namespace

Addressed assign_addresses(const Workload& workload, const Timeline& timeline, Evicted evicted, const Memory& memory,
                           Effort effort, Solver& solver) {
  return Addresser(workload, timeline, std::move(evicted), memory, effort, solver).run();
}

}  // namespace hexfit::placing
