// Each span takes the lowest run of blocks that is free for all its life. One that finds none takes back the
// neighbours that were placed last, and they are placed again by recursion, each at the bottom and the top of every
// hole in turn. If that fails too, the span or those in its way are evicted, whichever costs less.
#include "planner/address/backtrack.h"

#include <algorithm>
#include <optional>
#include <queue>
#include <tuple>

#include "base/interrupt.h"

namespace hexfit::placing {
namespace {

constexpr std::size_t kDeepest = 8;  ///< The most neighbours that are taken back at once.
/// Cutting a span does not yet place its pieces, so evicting others may cost this many times as much.
constexpr std::int64_t kPriceOfCertainty = 2;

class Backtracker {
 public:
  Backtracker(Occupancy& occupancy, const Memory& memory, int nodes)
      : occupancy_(occupancy), capacity_(memory.capacity.count()), nodes_(nodes) {
    for (std::int32_t id = 0; id < occupancy.size(); ++id) enqueue(id);
  }

  bool run(WhenStuck when_stuck) {
    while (!queue_.empty()) {
      throw_if_interrupted();
      const std::int32_t id = -std::get<2>(queue_.top());
      queue_.pop();
      int one_node = 1;
      if (place(std::span(&id, 1), one_node) || backtrack(id)) continue;
      if (when_stuck == WhenStuck::kGiveUp) return false;
      evict_for(id);
    }
    return true;
  }

 private:
  /// The length, the size and the negated number: the greatest is placed first.
  using Rank = std::tuple<std::int32_t, std::int64_t, std::int32_t>;

  [[nodiscard]] const Span& span(std::int32_t id) const { return occupancy_.span(id); }
  [[nodiscard]] Rank rank(std::int32_t id) const { return {span(id).last - span(id).first, span(id).size, -id}; }
  [[nodiscard]] std::vector<std::int32_t> neighbours(std::int32_t id) const {
    return occupancy_.placed(span(id).first, span(id).last);
  }
  void enqueue(std::int32_t id) { queue_.push(rank(id)); }

  /// Places these in order, or else none of them.
  bool place(std::span<const std::int32_t> ids, int& nodes) {
    if (ids.empty()) return true;
    const std::int32_t id = ids.front();
    const auto fits_at = [&](std::int64_t address) {
      if (nodes <= 0) return false;
      --nodes;
      occupancy_.set_address(id, address);
      if (place(ids.subspan(1), nodes)) return true;
      occupancy_.set_address(id, kUnplaced);
      return false;
    };
    std::int64_t bottom = 0;
    const auto fits_below = [&](std::int64_t top) {
      const std::int64_t highest = top - span(id).size;
      return highest >= bottom && (fits_at(bottom) || (highest > bottom && fits_at(highest)));
    };
    for (const std::int32_t other : neighbours(id)) {
      if (fits_below(occupancy_.address(other))) return true;
      bottom = std::max(bottom, occupancy_.address(other) + span(other).size);
    }
    return fits_below(capacity_);
  }

  /// Goes back over one neighbour, then two, four and so on.
  bool backtrack(std::int32_t id) {
    std::vector<std::int32_t> latest = neighbours(id);
    std::ranges::sort(latest, {}, [&](std::int32_t other) { return rank(other); });
    int nodes = nodes_;
    for (std::size_t depth = 1; depth <= kDeepest && depth / 2 < latest.size() && nodes > 0; depth *= 2) {
      std::vector<std::int32_t> ids(latest.rend() - std::min(depth, latest.size()), latest.rend());
      std::vector<std::int64_t> before;
      for (const std::int32_t other : ids) {
        before.push_back(occupancy_.address(other));
        occupancy_.set_address(other, kUnplaced);
      }
      ids.push_back(id);
      if (place(ids, nodes)) return true;
      for (std::size_t i = 0; i < before.size(); ++i) occupancy_.set_address(ids[i], before[i]);
    }
    return false;
  }

  [[nodiscard]] std::int64_t price(std::int32_t id, const Gap& gap) const {
    const EvictionCost cost = occupancy_.cost_of(id, gap);
    return cost.each + cost.once;
  }

  struct Clearing {
    std::int64_t price = 0;
    std::int64_t address = 0;
  };

  /// The place where only idle spans are in the way, and those cost least.
  [[nodiscard]] std::optional<Clearing> cheapest_clearing(std::int32_t id) const {
    const auto [buffer, first, last, size] = span(id);
    // From each address on, how the price and the number of spans in use there change.
    std::vector<std::tuple<std::int64_t, std::int64_t, int>> changes{{0, 0, 0}};
    for (const std::int32_t other : neighbours(id)) {
      const int used = occupancy_.is_used(other, first, last) ? 1 : 0;
      const std::int64_t cost = used == 1 ? 0 : price(other, occupancy_.gap_around(other, first, last));
      changes.emplace_back(std::max<std::int64_t>(0, occupancy_.address(other) - size + 1), cost, used);
      changes.emplace_back(occupancy_.address(other) + span(other).size, -cost, -used);
    }
    std::ranges::sort(changes);
    std::optional<Clearing> best;
    std::int64_t cost = 0;
    int used = 0;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const auto& [address, more_cost, more_used] = changes[i];
      cost += more_cost;
      used += more_used;
      const bool settled = i + 1 == changes.size() || std::get<0>(changes[i + 1]) > address;
      // The price falls only at the end of a span, so the least is on a block.
      if (settled && used == 0 && address + size <= capacity_ && (!best || cost < best->price)) best = {cost, address};
    }
    return best;
  }

  /// Of a span of several steps: the step that it arrives early, or else its widest gap, nearest to the middle.
  [[nodiscard]] Gap best_cut(std::int32_t id) const {
    const std::span<const std::int32_t> uses = occupancy_.uses(id);
    if (uses.front() > span(id).first) return occupancy_.gap_around(id, span(id).first, span(id).first);
    const auto merit = [&](std::size_t i) {
      return std::pair(uses[i] - uses[i - 1], -std::abs(uses[i] + uses[i - 1] - uses.front() - uses.back()));
    };
    std::size_t best = 1;
    for (std::size_t i = 2; i < uses.size(); ++i) best = merit(i) > merit(best) ? i : best;
    return occupancy_.gap_around(id, uses[best - 1] + 1, uses[best - 1]);
  }

  void evict_for(std::int32_t id) {
    const auto [buffer, first, last, size] = span(id);
    const std::optional<Clearing> clearing = cheapest_clearing(id);
    if (clearing && (first == last || clearing->price <= kPriceOfCertainty * price(id, best_cut(id)))) {
      for (const std::int32_t other : neighbours(id)) {
        const std::int64_t address = occupancy_.address(other);
        if (address >= clearing->address + size || address + span(other).size <= clearing->address) continue;
        occupancy_.evict(other, occupancy_.gap_around(other, first, last));
      }
      occupancy_.set_address(id, clearing->address);
    } else if (first < last) {
      const std::int32_t rest = occupancy_.evict(id, best_cut(id));
      enqueue(id);
      if (rest != id) enqueue(rest);
    } else {
      rearrange_step(id, first);
    }
  }

  /// The last resort, for a span of one step: buffers that are in use there take other addresses for that step.
  void rearrange_step(std::int32_t id, std::int32_t step) {
    std::vector<Occupant> occupants;
    for (const std::int32_t other : neighbours(id)) occupants.push_back(occupant_at(occupancy_, other, step));
    const std::vector<Occupant> before = occupants;
    make_room_for(occupant_at(occupancy_, id, step), occupants, capacity_);
    for (const Occupant& old : before) {
      const auto now = std::ranges::find(occupants, old.span, &Occupant::span);
      if (now == occupants.end()) {
        occupancy_.evict(old.span, occupancy_.gap_around(old.span, step, step));
      } else if (now->address != old.address) {
        const std::int32_t piece = occupancy_.evict(old.span, occupancy_.gap_around(old.span, step, step - 1));
        if (span(piece).last > step) occupancy_.evict(piece, occupancy_.gap_around(piece, step + 1, step));
        occupancy_.set_address(piece, now->address);
      }
    }
    occupancy_.set_address(id, std::ranges::find(occupants, id, &Occupant::span)->address);
  }

  Occupancy& occupancy_;
  std::int64_t capacity_;
  int nodes_;
  std::priority_queue<Rank> queue_;  // The spans that have no address.
};

}  // namespace

bool allocate_longest_first(Occupancy& occupancy, const Memory& memory, int nodes, WhenStuck when_stuck) {
  return Backtracker(occupancy, memory, nodes).run(when_stuck);
}

}  // namespace hexfit::placing
