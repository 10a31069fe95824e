// The benchmark's yardstick: a search of ours with only the rules that MiniMalloc published (canonical solutions,
// section inference, dominance, temporal decomposition, and its three orders in turn). It is not MiniMalloc's code.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "pack/interference.h"
#include "pack/method.h"
#include "pack/pack.h"

namespace hexfit::pack {
namespace {

constexpr std::size_t kMostBuffers = 4000;  // The search recurses once for each.
constexpr std::int64_t kLargest = kUnbounded / (4 * kMostBuffers);

class Baseline {
 public:
  Baseline(const Problem& problem, std::span<const Buffer> buffers, std::int64_t capacity, const Deadline& deadline)
      : buffers_(buffers),
        items_(problem.items),
        interference_(problem),
        capacity_(capacity),
        deadline_(deadline),
        low_(items_.size()),
        rank_(items_.size()),
        offsets_(items_.size()),
        floor_(problem.sections()),
        total_(problem.load) {}

  Status run() {
    std::vector<int> all(items_.size());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::stable_sort(all, {}, [&](int item) { return items_[item].first; });
    for (const std::span<const int> part : split(all)) {
      if (const Status status = try_orders(part); status != Status::kPacked) return status;
    }
    return Status::kPacked;
  }

  [[nodiscard]] const std::vector<std::int64_t>& offsets() const { return offsets_; }
  [[nodiscard]] std::int64_t nodes() const { return nodes_; }

 private:
  using Key = std::pair<std::int64_t, std::int64_t>;  // Low, then rank.

  Status try_orders(std::span<const int> part) {
    for (std::int64_t limit = 2 * std::ssize(part); !deadline_.passed(); limit *= 2) {
      for (order_ = 0; order_ < 3; ++order_) {
        last_node_ = nodes_ + limit;
        if (const Status status = solve(part); status != Status::kOutOfBudget) return status;
      }
    }
    return Status::kOutOfBudget;
  }

  // The items are in order of their first sections.
  [[nodiscard]] std::vector<std::span<const int>> split(std::span<const int> items) const {
    std::vector<std::span<const int>> parts;
    while (!items.empty()) {
      std::size_t count = 1;
      for (int last = items_[items[0]].last; count < items.size() && items_[items[count]].first < last; ++count) {
        last = std::max(last, items_[items[count]].last);
      }
      parts.push_back(items.first(count));
      items = items.subspan(count);
    }
    return parts;
  }

  Status solve(std::span<const int> part) {
    std::vector<std::pair<std::array<double, 3>, int>> keys;
    for (const int index : part) {
      const Item& item = items_[index];
      const double width = static_cast<double>(buffers_[index].upper) - static_cast<double>(buffers_[index].lower);
      const double area = width * static_cast<double>(item.size);
      const auto total =
          static_cast<double>(*std::max_element(total_.begin() + item.first, total_.begin() + item.last));
      const std::array<std::array<double, 3>, 3> orders{
          {{width, area, total}, {total, area, width}, {total, width, area}}};
      keys.emplace_back(orders[order_], -index);
    }
    std::ranges::sort(keys, std::greater{});
    for (std::int64_t rank = 0; rank < std::ssize(keys); ++rank) set(rank_[-keys[rank].second], rank);
    return search(part, {0, 0});
  }

  Status search(std::span<const int> part, Key previous) {
    ++nodes_;
    if (nodes_ > last_node_ || (nodes_ % 256 == 0 && deadline_.passed())) return Status::kOutOfBudget;
    std::int64_t lowest_top = kUnbounded;
    for (const int item : part) lowest_top = std::min(lowest_top, low_[item] + items_[item].size);
    std::vector<std::pair<Key, int>> candidates;
    for (const int item : part) {
      const Key key{low_[item], rank_[item]};
      if (key >= previous && key.first < lowest_top) candidates.emplace_back(key, item);
    }
    std::ranges::sort(candidates);
    for (const auto& [key, item] : candidates) {
      const std::size_t mark = trail_.size();
      const Status status = place(item, part) ? search_rest(part, item, key) : Status::kImpossible;
      for (; trail_.size() > mark; trail_.pop_back()) *trail_.back().first = trail_.back().second;
      if (status != Status::kImpossible) return status;
      if (std::ranges::all_of(interference_.neighbours[item], [&](int other) { return low_[other] == kUnbounded; }))
        break;
    }
    return Status::kImpossible;
  }

  Status search_rest(std::span<const int> part, int placed, Key key) {
    std::vector<int> rest(part.size() - 1);
    std::ranges::remove_copy(part, rest.begin(), placed);
    const auto parts = split(rest);
    if (parts.size() == 1) return search(rest, key);
    for (const std::span<const int> side : parts) {
      if (const Status status = solve(side); status != Status::kPacked) return status;
    }
    return Status::kPacked;
  }

  bool place(int index, std::span<const int> part) {
    const Item& item = items_[index];
    const std::int64_t offset = offsets_[index] = low_[index];
    const std::int64_t top = offset + item.size;
    set(low_[index], kUnbounded);
    for (int section = item.first; section < item.last; ++section) {
      set(floor_[section], top);
      set(total_[section], total_[section] - item.size);
    }
    int first = item.first, last = item.last;
    for (const int other : interference_.neighbours[index]) {
      if (low_[other] >= top) continue;
      set(low_[other], align_up(top, items_[other].alignment));
      first = std::min(first, items_[other].first);
      last = std::max(last, items_[other].last);
    }
    for (int section = first; section < last; ++section) lift_floor(section);
    for (const int other : part) last = std::max(last, items_[other].last);
    for (int section = items_[part[0]].first; section < last; ++section) {
      if (std::max(floor_[section], offset) + total_[section] > capacity_) return false;
    }
    return true;
  }

  void lift_floor(int section) {
    std::int64_t least = kUnbounded;
    for (const int item : interference_.members[section]) {
      if (low_[item] <= floor_[section]) return;
      least = std::min(least, low_[item]);
    }
    if (least < kUnbounded) set(floor_[section], least);
  }

  void set(std::int64_t& cell, std::int64_t value) { trail_.emplace_back(&cell, std::exchange(cell, value)); }

  std::span<const Buffer> buffers_;
  const std::vector<Item>& items_;
  Interference interference_;
  std::int64_t capacity_;
  const Deadline& deadline_;
  std::vector<std::int64_t> low_, rank_, offsets_;  // Of each item; the low of a placed one is kUnbounded.
  std::vector<std::int64_t> floor_, total_;         // Of each section.
  std::vector<std::pair<std::int64_t*, std::int64_t>> trail_;
  int order_ = 0;
  std::int64_t nodes_ = 0, last_node_ = 0;
};

}  // namespace

Result pack_baseline(std::span<const Buffer> buffers, const Options& options) {
  const auto plain = [](const Buffer& buffer) {
    return !buffer.pin && buffer.gaps.empty() && buffer.lower < buffer.upper && buffer.size > 0 &&
           std::max(buffer.size, buffer.alignment) < kLargest;
  };
  if (!options.capacity || options.minimize || buffers.empty() || buffers.size() > kMostBuffers ||
      !std::ranges::all_of(buffers, plain)) {
    throw BadInput("the baseline takes a fixed capacity and up to 4000 buffers, with no gaps, pins or empty ones");
  }
  const Problem problem = make_problem(buffers);
  const Deadline deadline(options.timeout);
  Baseline baseline(problem, buffers, *options.capacity, deadline);
  Result result{.status = problem.max_load > *options.capacity ? Status::kImpossible : baseline.run(),
                .max_load = problem.max_load,
                .lower_bound = problem.max_load,
                .steps = baseline.nodes()};
  if (result.status == Status::kPacked) {
    result.offsets = baseline.offsets();
    result.height = make_offsets(problem, result.offsets).height;
  }
  return result;
}

}  // namespace hexfit::pack
