#include "planner/residency/cover.h"

#include <algorithm>
#include <numeric>

#include "base/interrupt.h"

namespace hexfit::placing {
namespace {

/// The rows that no other implies. A row is implied by one that needs as much from a subset of its choices.
std::vector<std::int32_t> binding_rows(const Cover& cover) {
  const auto rows = static_cast<std::int32_t>(cover.excess.size());
  std::vector<std::int64_t> opened(rows + 1);  // The sizes of the choices that begin at or before each row.
  std::vector<std::int64_t> closed(rows + 1);
  for (const Choice& choice : cover.choices) {
    opened[choice.begin] += choice.size;
    closed[choice.end] += choice.size;
  }
  std::partial_sum(opened.begin(), opened.end(), opened.begin());
  std::partial_sum(closed.begin(), closed.end(), closed.begin());

  // Whatever meets row `a` meets row `b`, even if it uses every choice that ends, or begins, between them.
  const auto implies = [&](std::int32_t a, std::int32_t b) {
    const std::int64_t lost = a < b ? closed[b] - closed[a] : opened[a] - opened[b];
    return cover.excess[a] - lost >= cover.excess[b];
  };
  std::vector<std::int32_t> kept;
  for (std::int32_t row = 0; row < rows; ++row) {
    if (cover.excess[row] <= 0 || opened[row] == closed[row]) continue;
    if (!kept.empty() && implies(kept.back(), row)) continue;
    while (!kept.empty() && implies(row, kept.back())) kept.pop_back();
    kept.push_back(row);
  }
  return kept;
}

/// Numbers the stores by first use, and folds one that a single choice uses into that choice.
void renumber_stores(Cover& cover, const std::vector<std::int64_t>& costs) {
  std::vector<std::int32_t> users(costs.size());
  for (const Choice& choice : cover.choices) {
    if (choice.store != kNoStore) ++users[choice.store];
  }
  std::vector<std::int32_t> number(costs.size(), kNoStore);
  for (Choice& choice : cover.choices) {
    if (choice.store == kNoStore) continue;
    if (users[choice.store] == 1) {
      choice.cost += costs[choice.store];
    } else if (number[choice.store] == kNoStore) {
      number[choice.store] = static_cast<std::int32_t>(cover.stores.size());
      cover.stores.push_back(costs[choice.store]);
    }
    choice.store = number[choice.store];
  }
}

}  // namespace

void Part::copy_back(const Evicted& own, Evicted& whole) const {
  for (std::size_t i = 0; i < source.size(); ++i) whole[source[i]] = own[i];
}

Evicted Part::restrict(const Evicted& whole) const {
  Evicted own(source.size());
  for (std::size_t i = 0; i < source.size(); ++i) own[i] = whole[source[i]];
  return own;
}

Part make_cover(const Workload& workload, const Timeline& timeline, Bytes capacity) {
  Part all;
  for (const std::int64_t load : timeline.load) all.cover.excess.push_back(load - capacity.count());
  if (std::ranges::all_of(all.cover.excess, [](std::int64_t excess) { return excess <= 0; })) return {};
  for (const Buffer& buffer : workload.buffers) all.cover.stores.push_back(eviction_cost(buffer).once);
  all.cover.choices.reserve(timeline.gaps.size());
  for (const Gap& gap : timeline.gaps) {
    throw_if_interrupted();
    const Buffer& buffer = workload.buffers[gap.buffer];
    const EvictionCost cost = eviction_cost(buffer);
    all.cover.choices.push_back({.begin = gap.first,
                                 .end = gap.last + 1,
                                 .size = buffer.size,
                                 .cost = cost.each,
                                 .store = cost.once > 0 ? gap.buffer : kNoStore,
                                 .spills = cost.spills});
  }
  all.source.resize(timeline.gaps.size());
  std::iota(all.source.begin(), all.source.end(), 0);
  return reduce(all);
}

Part reduce(const Part& part) {
  const Cover& cover = part.cover;
  Part result;
  std::vector<std::int32_t> rows_before(cover.excess.size() + 1);
  for (const std::int32_t row : binding_rows(cover)) {
    result.cover.excess.push_back(cover.excess[row]);
    if (!part.rows.empty()) result.rows.push_back(part.rows[row]);
    rows_before[row + 1] = 1;
  }
  std::partial_sum(rows_before.begin(), rows_before.end(), rows_before.begin());

  const auto useful = [&](const Choice& choice) { return rows_before[choice.begin] < rows_before[choice.end]; };
  std::vector<std::int32_t> position(result.cover.excess.size() + 1);  // A counting sort by first row.
  for (const Choice& choice : cover.choices) {
    if (useful(choice)) ++position[rows_before[choice.begin] + 1];
  }
  std::partial_sum(position.begin(), position.end(), position.begin());
  result.cover.choices.resize(position.back());
  result.source.resize(position.back());
  for (std::size_t i = 0; i < cover.choices.size(); ++i) {
    throw_if_interrupted();
    Choice choice = cover.choices[i];
    if (!useful(choice)) continue;
    choice.begin = rows_before[choice.begin];
    choice.end = rows_before[choice.end];
    const std::int32_t at = position[choice.begin]++;
    result.cover.choices[at] = choice;
    result.source[at] = part.source[i];
  }
  renumber_stores(result.cover, cover.stores);

  const std::vector<std::int64_t> room = room_left(result.cover, Evicted(result.source.size(), 1));
  for (std::size_t row = 0; row < room.size(); ++row) result.cover.excess[row] += std::min<std::int64_t>(0, room[row]);
  return result;
}

Part remainder(const Cover& cover, const Evicted& fixed, const std::vector<std::int32_t>& open) {
  Part part{.cover = {.stores = cover.stores}, .source = open};
  for (const std::int64_t room : room_left(cover, fixed)) part.cover.excess.push_back(-room);
  const std::vector<std::int32_t> users = store_users(cover, fixed);
  for (const std::int32_t id : open) {
    Choice& choice = part.cover.choices.emplace_back(cover.choices[id]);
    if (choice.store != kNoStore && users[choice.store] > 0) choice.store = kNoStore;
  }
  return reduce(part);
}

std::vector<Part> independent_parts(const Cover& cover) {
  std::vector<std::int32_t> store_end(cover.stores.size());
  for (const Choice& choice : cover.choices) {
    if (choice.store != kNoStore) store_end[choice.store] = std::max(store_end[choice.store], choice.end);
  }
  std::vector<Part> parts;
  std::vector<std::int32_t> number(cover.stores.size(), kNoStore);
  std::int32_t begin = 0;
  std::int32_t end = 0;
  for (std::size_t i = 0; i < cover.choices.size(); ++i) {
    Choice choice = cover.choices[i];
    if (choice.begin >= end) {
      parts.emplace_back();
      begin = end = choice.begin;
    }
    Cover& own = parts.back().cover;
    const std::int32_t reach = choice.store == kNoStore ? choice.end : store_end[choice.store];
    for (; end < reach; ++end) own.excess.push_back(cover.excess[end]);
    if (choice.store != kNoStore) {
      if (number[choice.store] == kNoStore) {
        number[choice.store] = static_cast<std::int32_t>(own.stores.size());
        own.stores.push_back(cover.stores[choice.store]);
      }
      choice.store = number[choice.store];
    }
    choice.begin -= begin;
    choice.end -= begin;
    own.choices.push_back(choice);
    parts.back().source.push_back(static_cast<std::int32_t>(i));
  }
  // Bytes are freed in multiples of what the sizes share, which tightens the relaxation.
  for (Part& part : parts) {
    std::int64_t unit = 0;
    for (const Choice& choice : part.cover.choices) unit = std::gcd(unit, choice.size);
    for (std::int64_t& excess : part.cover.excess) excess = round_up(excess, unit);
  }
  return parts;
}

std::int64_t cost_of(const Cover& cover, const Evicted& evicted) {
  std::int64_t cost = 0;
  std::vector<bool> paid(cover.stores.size());
  for (std::size_t i = 0; i < cover.choices.size(); ++i) {
    if (!evicted[i]) continue;
    const Choice& choice = cover.choices[i];
    cost += choice.cost;
    if (choice.store == kNoStore || paid[choice.store]) continue;
    paid[choice.store] = true;
    cost += cover.stores[choice.store];
  }
  return cost;
}

std::vector<std::int64_t> room_left(const Cover& cover, const Evicted& evicted) {
  std::vector<std::int64_t> room(cover.excess.size() + 1);
  for (std::size_t i = 0; i < cover.choices.size(); ++i) {
    if (!evicted[i]) continue;
    room[cover.choices[i].begin] += cover.choices[i].size;
    room[cover.choices[i].end] -= cover.choices[i].size;
  }
  std::partial_sum(room.begin(), room.end(), room.begin());
  room.pop_back();
  for (std::size_t row = 0; row < room.size(); ++row) room[row] -= cover.excess[row];
  return room;
}

bool meets_every_row(const Cover& cover, const Evicted& evicted) {
  return std::ranges::all_of(room_left(cover, evicted), [](std::int64_t room) { return room >= 0; });
}

std::vector<std::int32_t> store_users(const Cover& cover, const Evicted& evicted) {
  std::vector<std::int32_t> users(cover.stores.size());
  for (std::size_t i = 0; i < cover.choices.size(); ++i) {
    if (evicted[i] && cover.choices[i].store != kNoStore) ++users[cover.choices[i].store];
  }
  return users;
}

}  // namespace hexfit::placing
