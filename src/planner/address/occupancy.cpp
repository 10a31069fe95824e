#include "planner/address/occupancy.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <tuple>

#include "base/error.h"

namespace hexfit::placing {

Occupancy::Occupancy(const Workload& workload, const std::vector<Span>& spans)
    : workload_(workload), spans_of_(workload.buffers.size()), buckets_(workload.tasks() / kBucketSteps + 1) {
  for (const Span& span : spans) add(span, kUnplaced);
  std::vector<std::vector<std::int32_t>> uses(workload.buffers.size());
  for (std::int32_t step = 0; step < static_cast<std::int32_t>(workload.tasks()); ++step) {
    for (const std::int32_t buffer : workload.reads[step]) uses[buffer].push_back(step);
    for (const std::int32_t buffer : workload.creates[step]) uses[buffer].push_back(step);
  }
  for (const std::vector<std::int32_t>& steps : uses) uses_.add(steps);
}

void Occupancy::add(const Span& span, std::int64_t address) {
  for (std::int32_t bucket = span.first / kBucketSteps; bucket <= span.last / kBucketSteps; ++bucket) {
    buckets_[bucket].push_back(size());
  }
  spans_.push_back(span);
  addresses_.push_back(address);
  ++spans_of_[span.buffer];
}

std::vector<std::int32_t> Occupancy::placed(std::int32_t first, std::int32_t last) const {
  std::vector<std::int32_t> found;
  for (std::int32_t bucket = first / kBucketSteps; bucket <= last / kBucketSteps; ++bucket) {
    for (const std::int32_t id : buckets_[bucket]) {
      if (addresses_[id] == kUnplaced) continue;
      // Each is taken in the bucket of the first step that it shares with these.
      const std::int32_t shared = std::max(first, spans_[id].first);
      if (shared / kBucketSteps == bucket && shared <= std::min(last, spans_[id].last)) found.push_back(id);
    }
  }
  std::ranges::sort(found, {}, [&](std::int32_t id) { return std::pair(addresses_[id], id); });
  return found;
}

std::span<const std::int32_t> Occupancy::uses(std::int32_t id) const {
  const std::span<const std::int32_t> all = uses_[spans_[id].buffer];
  return {std::ranges::lower_bound(all, spans_[id].first), std::ranges::upper_bound(all, spans_[id].last)};
}

bool Occupancy::is_used(std::int32_t id, std::int32_t first, std::int32_t last) const {
  const std::span<const std::int32_t> steps = uses(id);
  return std::ranges::lower_bound(steps, first) != std::ranges::upper_bound(steps, last);
}

Gap Occupancy::gap_around(std::int32_t id, std::int32_t first, std::int32_t last) const {
  const std::span<const std::int32_t> steps = uses(id);
  const auto before = std::ranges::lower_bound(steps, first);
  const std::int32_t next_use = *std::ranges::upper_bound(steps, last);  // A span ends with a use.
  return {spans_[id].buffer, before == steps.begin() ? spans_[id].first : before[-1] + 1, std::max(last, next_use - 2)};
}

EvictionCost Occupancy::cost_of(std::int32_t id, const Gap& gap) const {
  if (gap.first == spans_[id].first) return {};
  EvictionCost cost = eviction_cost(workload_.buffers[gap.buffer]);
  if (spans_of_[gap.buffer] > 1) cost.once = 0;
  return cost;
}

std::int32_t Occupancy::evict(std::int32_t id, const Gap& gap) {
  if (gap.first == spans_[id].first) {
    spans_[id].first = gap.last + 1;
    return id;
  }
  add({gap.buffer, gap.last + 1, spans_[id].last, spans_[id].size}, addresses_[id]);
  spans_[id].last = gap.first - 1;
  return size() - 1;
}

std::pair<std::vector<Span>, AddressMap> Occupancy::result() const {
  std::vector<std::int32_t> order(spans_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int32_t id) { return spans_[id].first; });
  std::pair<std::vector<Span>, AddressMap> sorted;
  for (const std::int32_t id : order) {
    sorted.first.push_back(spans_[id]);
    sorted.second.addresses.push_back(addresses_[id]);
  }
  return sorted;
}

Occupant occupant_at(const Occupancy& occupancy, std::int32_t id, std::int32_t step) {
  const bool idle = !occupancy.is_used(id, step, step);
  const EvictionCost cost = occupancy.cost_of(id, occupancy.gap_around(id, step, idle ? step : step - 1));
  return {id, occupancy.address(id), occupancy.span(id).size, cost.each + cost.once, idle};
}

void make_room_for(Occupant arrival, std::vector<Occupant>& occupants, std::int64_t capacity) {
  const auto bottom = [&](std::size_t i) { return i == 0 ? 0 : occupants[i - 1].address + occupants[i - 1].size; };
  const auto top = [&](std::size_t i) { return i == occupants.size() ? capacity : occupants[i].address; };
  const auto needed = [&](std::size_t i) { return occupants[i].idle ? 0 : occupants[i].size; };
  // The price of a run, the bytes that it leaves unused, and its ends.
  std::tuple best(std::numeric_limits<std::int64_t>::max(), capacity, std::size_t{0}, std::size_t{0});
  std::int64_t price = 0;
  std::int64_t need = arrival.size;
  for (std::size_t begin = 0, end = 0; end <= occupants.size();) {
    const std::int64_t spare = top(end) - bottom(begin) - need;
    if (spare >= 0) best = std::min(best, std::tuple(price, spare, begin, end));
    if (spare >= 0 && begin < end) {
      price -= occupants[begin].price;
      need -= needed(begin++);
    } else if (end++ < occupants.size()) {
      price += occupants[end - 1].price;
      need += needed(end - 1);
    }
  }
  auto [least, spare, at, end] = best;
  if (least == std::numeric_limits<std::int64_t>::max()) throw Bug("a step holds more than VTCM");
  const auto kept = std::remove_if(occupants.begin() + at, occupants.begin() + end, std::mem_fn(&Occupant::idle));
  const auto after = occupants.insert(occupants.erase(kept, occupants.begin() + end), arrival) + 1;
  for (; occupants.begin() + at != after; ++at) occupants[at].address = bottom(at);
}

}  // namespace hexfit::placing
