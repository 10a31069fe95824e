#include "place/eviction.h"

#include <algorithm>
#include <bit>
#include <map>
#include <queue>
#include <tuple>

#include "base/error.h"
#include "place/range_min.h"

namespace hexfit::placing {
namespace {

/// The choices that could be evicted now. Which is best changes as the sweep goes on, but not among those of one price
/// for a byte: so there is a heap for each band of prices, and only their tops are compared.
class Victims {
 public:
  void add(std::int32_t id, const Choice& choice, std::int64_t cost) {
    const double price = static_cast<double>(std::max<std::int64_t>(cost, 1)) / static_cast<double>(choice.size);
    const std::uint64_t band = std::bit_cast<std::uint64_t>(price) >> 50;  // The exponent and two more bits.
    bands_[band].push({choice.end, !choice.spills, -choice.size, -id, price});
  }

  /// Removes the choice that frees a byte for the most rows after `row`, for its price. There must be one.
  std::int32_t take(std::int32_t row) {
    Heap* best = nullptr;
    double best_worth = 0;
    for (auto& [band, heap] : bands_) {
      if (heap.empty()) continue;
      if (heap.top().end <= row) {
        heap = {};
        continue;
      }
      const double worth = (heap.top().end - row) / heap.top().price;
      if (worth > best_worth) std::tie(best, best_worth) = std::pair(&heap, worth);
    }
    if (best == nullptr) throw Bug("a step cannot shed its excess");
    const std::int32_t id = -best->top().minus_id;
    best->pop();
    return id;
  }

 private:
  struct Entry {
    std::int32_t end;
    bool rereads;
    std::int64_t minus_size;
    std::int32_t minus_id;
    double price;
    friend auto operator<=>(const Entry&, const Entry&) = default;
  };
  using Heap = std::priority_queue<Entry>;
  std::map<std::uint64_t, Heap> bands_;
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

/// Keeps what there is room for after all, the dearest evictions first.
void undo_needless(const Cover& cover, Evicted& evicted) {
  const std::vector<std::int32_t> users = store_users(cover, evicted);
  std::vector<std::pair<std::int64_t, std::int32_t>> by_saving;
  for (std::int32_t id = 0; id < std::ssize(cover.choices); ++id) {
    if (!evicted[id]) continue;
    const Choice& choice = cover.choices[id];
    const std::int64_t share = choice.store == kNoStore ? 0 : cover.stores[choice.store] / users[choice.store];
    by_saving.emplace_back(-2 * (choice.cost + share) - (choice.spills ? 1 : 0), id);
  }
  std::ranges::sort(by_saving);
  RangeMin room(room_left(cover, evicted));
  for (const auto& [saving, id] : by_saving) {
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
