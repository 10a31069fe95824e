#include "planner/address/rolling_windows.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/interrupt.h"
#include "planner/address/vtcm_state.h"

namespace hexfit::placing {
namespace {

/// Of the idle spans that began before a window, so many of the cheapest may be evicted, beside those that its start
/// is.
constexpr std::size_t kMostOffered = 3;

class RollingWindows {
 public:
  RollingWindows(Occupancy& occupancy, const Memory& memory, std::size_t most_spans)
      : occupancy_(occupancy), capacity_(memory.capacity.count()), most_spans_(most_spans) {
    for (std::int32_t id = 0; id < occupancy.size(); ++id) waiting_.emplace(span(id).first, id);
  }

  void run(const WindowSolver& solve) {
    while (!waiting_.empty()) {
      throw_if_interrupted();
      Window window = first_fit();
      state_problem(window);
      adopt(window, solve(window.problem, window.start));
    }
  }

 private:
  struct Window {
    std::int32_t first = 0;
    std::int32_t last = 0;
    std::vector<std::int32_t> pinned;  ///< By address.
    std::vector<std::int32_t> fresh;
    /// Where first fit has each span at the last step, if not where it began; `kUnplaced` is DDR.
    std::map<std::int32_t, std::int64_t> displaced;

    AddressProblem problem;
    AddressSolution start;
    std::vector<std::int32_t> ids;  ///< For each span of the problem.
  };

  [[nodiscard]] const Span& span(std::int32_t id) const { return occupancy_.span(id); }
  [[nodiscard]] Resident resident(std::int32_t id) const {
    return {occupancy_.address(id), span(id).size, id, span(id).first, span(id).last};
  }

  Window first_fit() {
    Window window{.first = waiting_.begin()->first};
    window.pinned = occupancy_.placed(window.first, window.first);
    VtcmState state(capacity_, Fit::kByLifetime);
    for (const std::int32_t id : window.pinned) state.put_at_its_address(resident(id));
    std::vector<std::int32_t> departed;
    while (!waiting_.empty() && window.fresh.size() < most_spans_) {
      window.last = waiting_.begin()->first;
      std::vector<Resident> arrivals;
      for (; !waiting_.empty() && waiting_.begin()->first == window.last; waiting_.erase(waiting_.begin())) {
        arrivals.push_back(resident(window.fresh.emplace_back(waiting_.begin()->second)));
      }
      std::ranges::stable_sort(arrivals, std::greater{}, &Resident::size);
      state.begin_step(window.last, departed);
      if (!state.admit(arrivals)) {
        evict_for(arrivals, window);
        break;
      }
      for (const Resident& one : state.residents()) occupancy_.set_address(one.span, one.address);
    }
    return window;
  }

  void evict_for(const std::vector<Resident>& arrivals, Window& window) {
    std::vector<Occupant> occupants;
    for (const std::int32_t id : occupancy_.placed(window.last, window.last)) {
      occupants.push_back(occupant_at(occupancy_, id, window.last));
      window.displaced[id] = kUnplaced;
    }
    for (const Resident& arrival : arrivals) {
      make_room_for({.span = arrival.span, .size = arrival.size}, occupants, capacity_);
    }
    for (const Occupant& now : occupants) {
      if (occupancy_.address(now.span) == kUnplaced) occupancy_.set_address(now.span, now.address);
      window.displaced[now.span] = now.address;
      if (now.address == occupancy_.address(now.span)) window.displaced.erase(now.span);
    }
  }

  /// The spans that may be evicted at the last step.
  [[nodiscard]] std::set<std::int32_t> evictable(const Window& window) const {
    const auto is_idle = [&](std::int32_t id) {
      return span(id).last > window.last && !occupancy_.is_used(id, window.last, window.last);
    };
    std::vector<Occupant> idle;
    for (const std::int32_t id : window.pinned) {
      if (is_idle(id)) idle.push_back(occupant_at(occupancy_, id, window.last));
    }
    std::ranges::stable_sort(idle, {}, &Occupant::price);
    idle.resize(std::min(idle.size(), kMostOffered));
    std::set<std::int32_t> ids;
    for (const Occupant& one : idle) ids.insert(one.span);
    for (const auto& [id, address] : window.displaced) ids.insert(id);
    std::ranges::copy_if(window.fresh, std::inserter(ids, ids.end()), is_idle);
    return ids;
  }

  void state_problem(Window& window) const {
    AddressProblem& problem = window.problem;
    const std::set<std::int32_t> may_leave = evictable(window);
    const auto add = [&](std::int32_t id, std::int64_t pin) {
      const auto [buffer, first, last, size] = span(id);
      problem.spans.push_back({buffer, std::max(first, window.first), std::min(last, window.last), size});
      problem.pins.push_back(pin);
      window.start.starts.push_back(occupancy_.address(id));
      window.ids.push_back(id);
      if (may_leave.contains(id)) add_gap(id, window);
    };
    // Neighbours that stay throughout are one obstacle, with any hole between them that is too small to use.
    std::int64_t smallest = capacity_;
    for (const std::int32_t id : window.fresh) smallest = std::min(smallest, span(id).size);
    for (const std::int32_t id : may_leave) smallest = std::min(smallest, span(id).size);
    bool after_obstacle = false;
    for (const std::int32_t id : window.pinned) {
      const std::int64_t address = occupancy_.address(id);
      const bool stays = span(id).last >= window.last && !may_leave.contains(id);
      if (stays && after_obstacle && address - problem.pins.back() - problem.spans.back().size < smallest) {
        problem.spans.back().size = address + span(id).size - problem.pins.back();
      } else {
        add(id, address);
      }
      after_obstacle = stays;
    }
    for (const std::int32_t id : window.fresh) add(id, kUnplaced);
    problem.most_cost = window.start.cost;
  }

  /// For the span that was added last.
  void add_gap(std::int32_t id, Window& window) const {
    const auto displaced = window.displaced.find(id);
    const bool leaves = displaced != window.displaced.end();
    const bool returns = leaves && displaced->second != kUnplaced;
    const Gap gap = occupancy_.gap_around(id, window.last, returns ? window.last - 1 : window.last);
    const EvictionCost cost = occupancy_.cost_of(id, gap);
    window.problem.gaps.push_back({static_cast<std::int32_t>(window.ids.size()) - 1, gap, cost.each, cost.once});
    window.start.evicted.push_back(leaves ? 1 : 0);
    window.start.returns.push_back(returns ? displaced->second : occupancy_.address(id));
    if (leaves) window.start.cost += cost.each + cost.once;
  }

  void adopt(const Window& window, const AddressSolution& solution) {
    for (std::size_t i = 0; i < window.ids.size(); ++i) occupancy_.set_address(window.ids[i], solution.starts[i]);
    for (std::size_t i = 0; i < solution.evicted.size(); ++i) {
      if (solution.evicted[i] == 0) continue;
      const EvictableGap& evicted = window.problem.gaps[i];
      const std::int32_t rest = occupancy_.evict(window.ids[evicted.span], evicted.gap);
      const bool later = span(rest).first > window.last;
      occupancy_.set_address(rest, later ? kUnplaced : solution.returns[i]);
      if (later) waiting_.emplace(span(rest).first, rest);
    }
  }

  Occupancy& occupancy_;
  std::int64_t capacity_;
  std::size_t most_spans_;
  std::set<std::pair<std::int32_t, std::int32_t>> waiting_;  // The first step and number of each span without address.
};

}  // namespace

void place_by_windows(Occupancy& occupancy, const Memory& memory, std::size_t most_spans, const WindowSolver& solve) {
  RollingWindows(occupancy, memory, most_spans).run(solve);
}

}  // namespace hexfit::placing
