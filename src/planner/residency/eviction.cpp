// Furthest-next-use eviction, weighted by what an eviction costs.
#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>

#include "base/error.h"
#include "base/interrupt.h"
#include "planner/residency/cover.h"
#include "planner/residency/range_min.h"

namespace hexfit::placing {
namespace {

/// The choices that could be evicted now. Which is best changes as the sweep goes on, but not among those of one price
/// for a byte: so there is a heap for each band of prices, and only their tops are compared.
class Victims {
 public:
  void add(std::int32_t id, const Choice& choice, std::int64_t cost) { waiting_.push_back({id, &choice, cost}); }

  /// Removes the choice that frees a byte for the most rows after `row`, for its price. There must be one.
  std::int32_t take(std::int32_t row) {
    for (const Waiting& waiting : waiting_) {
      if (waiting.choice->end > row) enter(waiting, row);
    }
    waiting_.clear();
    Band* best = nullptr;
    double best_worth = 0;
    for (Band& band : bands_) {
      if (band.heap.empty()) continue;
      const Entry& top = band.heap.front();
      const double worth = (top.end - row) / top.price;
      if (worth > best_worth) std::tie(best, best_worth) = std::pair(&band, worth);
    }
    if (best == nullptr) throw Bug("a step cannot shed its excess");
    const std::int32_t id = -best->heap.front().minus_id;
    std::ranges::pop_heap(best->heap);
    best->heap.pop_back();
    return id;
  }

 private:
  /// Most choices end before anything must be evicted, so they enter a heap only when something must.
  struct Waiting {
    std::int32_t id;
    const Choice* choice;
    std::int64_t cost;
  };
  struct Entry {
    std::int32_t end;
    bool rereads;
    std::int64_t minus_size;
    std::int32_t minus_id;
    double price;
    friend auto operator<=>(const Entry&, const Entry&) = default;
  };
  struct Band {
    std::uint64_t prices = 0;
    std::vector<Entry> heap;
    std::size_t purge_at = 0;  ///< The size at which the choices that have ended are taken out.
  };

  void enter(const Waiting& waiting, std::int32_t row) {
    const Choice& choice = *waiting.choice;
    const auto cost = static_cast<double>(std::max<std::int64_t>(waiting.cost, 1));
    const double price = cost / static_cast<double>(choice.size);
    const std::uint64_t prices = std::bit_cast<std::uint64_t>(price) >> 50;  // The exponent and two more bits.
    auto band = std::ranges::lower_bound(bands_, prices, {}, &Band::prices);
    if (band == bands_.end() || band->prices != prices) band = bands_.insert(band, {prices});
    if (band->heap.size() >= band->purge_at) {
      std::erase_if(band->heap, [&](const Entry& entry) { return entry.end <= row; });
      std::ranges::make_heap(band->heap);
      band->purge_at = 4 * band->heap.size() + 64;
    }
    band->heap.push_back({choice.end, !choice.spills, -choice.size, -waiting.id, price});
    std::ranges::push_heap(band->heap);
  }

  std::vector<Waiting> waiting_;
  std::vector<Band> bands_;  ///< By price.
};

void evict_until_met(const Cover& cover, Evicted& evicted) {
  std::vector<std::int32_t> users = store_users(cover, evicted);
  std::vector<std::int64_t> returning(cover.excess.size() + 1);
  std::int64_t freed = 0;
  const auto evict = [&](std::size_t id) {
    const Choice& choice = cover.choices[id];
    evicted[id] = 1;
    freed += choice.size;
    returning[choice.end] += choice.size;
    if (choice.store != kNoStore) ++users[choice.store];
  };

  Victims victims;
  std::int32_t next = 0;
  for (std::int32_t row = 0; row < std::ssize(cover.excess); ++row) {
    throw_if_interrupted();
    freed -= returning[row];
    for (; next < std::ssize(cover.choices) && cover.choices[next].begin == row; ++next) {
      const Choice& choice = cover.choices[next];
      const bool unpaid = choice.store != kNoStore && users[choice.store] == 0;
      if (evicted[next]) {
        evict(next);
      } else {
        victims.add(next, choice, choice.cost + (unpaid ? cover.stores[choice.store] : 0));
      }
    }
    while (freed < cover.excess[row]) evict(victims.take(row));
  }
}

/// The evictions that there is room to take back, each on its own.
std::vector<std::int32_t> needless_alone(const Cover& cover, const Evicted& evicted,
                                         const std::vector<std::int64_t>& room) {
  std::vector<std::int32_t> ids;
  std::vector<std::int32_t> lows;  // The rows from `first` on with less room than all before them, the last first.
  auto first = static_cast<std::int32_t>(room.size());
  for (auto id = static_cast<std::int32_t>(cover.choices.size()); id-- > 0;) {
    if (!evicted[id]) continue;
    const Choice& choice = cover.choices[id];
    while (first > choice.begin) {
      --first;
      while (!lows.empty() && room[lows.back()] >= room[first]) lows.pop_back();
      lows.push_back(first);
    }
    const auto lowest = std::ranges::upper_bound(lows, choice.end, std::greater{});
    if (room[*lowest] >= choice.size) ids.push_back(id);
  }
  return ids;
}

/// Keeps what there is room for after all, the dearest evictions first.
void undo_needless(const Cover& cover, Evicted& evicted) {
  const std::vector<std::int32_t> users = store_users(cover, evicted);
  const std::vector<std::int64_t> room_at_first = room_left(cover, evicted);
  std::vector<std::pair<std::int64_t, std::int32_t>> by_saving;
  for (const std::int32_t id : needless_alone(cover, evicted, room_at_first)) {
    const Choice& choice = cover.choices[id];
    const std::int64_t share = choice.store == kNoStore ? 0 : cover.stores[choice.store] / users[choice.store];
    by_saving.emplace_back(-2 * (choice.cost + share) - (choice.spills ? 1 : 0), id);
  }
  std::ranges::sort(by_saving);
  RangeMin room(room_at_first);
  for (const auto& [saving, id] : by_saving) {
    throw_if_interrupted();
    const Choice& choice = cover.choices[id];
    if (room.least(choice.begin, choice.end) < choice.size) continue;
    room.add(choice.begin, choice.end, -choice.size);
    evicted[id] = 0;
  }
}

}  // namespace

Evicted evict_furthest(const Cover& cover, Evicted evicted) {
  evict_until_met(cover, evicted);
  undo_needless(cover, evicted);
  return evicted;
}

}  // namespace hexfit::placing
