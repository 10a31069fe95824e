#include "planner/brute_force.h"

#include <algorithm>
#include <bit>
#include <map>

namespace hexfit::testing {
namespace {

using Set = std::uint64_t;

Set set_of(std::span<const std::int32_t> buffers) {
  Set set = 0;
  for (const std::int32_t buffer : buffers) set |= Set{1} << buffer;
  return set;
}

std::int64_t sum(const Workload& workload, Set set, std::int64_t Buffer::* field) {
  std::int64_t total = 0;
  for (; set != 0; set &= set - 1) total += workload.buffers[std::countr_zero(set)].*field;
  return total;
}

Set with_origin(const Workload& workload, Origin origin) {
  Set set = 0;
  for (std::size_t i = 0; i < workload.buffers.size(); ++i) set |= Set{workload.buffers[i].origin == origin} << i;
  return set;
}

}  // namespace

std::int64_t least_avoidable_traffic(const Workload& workload, std::int64_t capacity, bool early) {
  const Set computed = with_origin(workload, Origin::kComputed);
  const Set accumulators = with_origin(workload, Origin::kAccumulator);
  std::map<std::pair<Set, Set>, std::int64_t> states{{{0, 0}, 0}};  // What is held, and what has been spilled.
  Set seen = 0;
  for (std::size_t step = 0; step < workload.tasks(); ++step) {
    Set needed = set_of(workload.reads[step]) | set_of(workload.creates[step]);
    const Set with_next = needed | (step + 1 < workload.tasks() ? set_of(workload.reads[step + 1]) : 0);
    if (early && sum(workload, with_next, &Buffer::size) <= capacity) needed = with_next;
    Set wanted_later = 0;
    for (std::size_t later = step + 1; later < workload.tasks(); ++later) wanted_later |= set_of(workload.reads[later]);

    std::map<std::pair<Set, Set>, std::int64_t> next;
    for (const auto& [state, cost] : states) {
      const auto [held, spilled] = state;
      const Set optional = held & ~needed & wanted_later;
      for (Set out = optional;; out = (out - 1) & optional) {
        const Set now = needed | (optional & ~out);
        if (sum(workload, now, &Buffer::size) <= capacity) {
          const Set written = out & (accumulators | (computed & ~spilled));
          const std::int64_t total =
              cost + sum(workload, written, &Buffer::moved) + sum(workload, needed & ~held & seen, &Buffer::moved);
          std::int64_t& best = next.try_emplace({now, (spilled | written) & wanted_later}, total).first->second;
          best = std::min(best, total);
        }
        if (out == 0) break;
      }
    }
    states = std::move(next);
    seen |= needed;
  }
  return std::ranges::min_element(states, {}, [](const auto& state) { return state.second; })->second;
}

}  // namespace hexfit::testing
