#include "planner/address/backtrack.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/interrupt.h"

namespace hexfit::placing {
namespace {

/// The placed spans that are alive at a step: a segment tree over the steps. The last one added is removed first.
class PlacedSpans {
 public:
  PlacedSpans(std::int32_t first, std::int32_t last)
      : leaves_(std::bit_ceil(static_cast<std::size_t>(last - first) + 1)), first_(first), newest_(2 * leaves_, -1) {}

  void add(const Span& span, std::int32_t id) {
    for_each_node(span, [&](std::size_t node) {
      links_.push_back({id, newest_[node]});
      newest_[node] = static_cast<std::int32_t>(links_.size()) - 1;
    });
  }
  void remove(const Span& span) {
    std::size_t count = 0;
    for_each_node(span, [&](std::size_t node) {
      newest_[node] = links_[newest_[node]].older;
      ++count;
    });
    links_.resize(links_.size() - count);
  }
  /// Visits those alive at either end of `span`, some perhaps twice.
  template <typename Visit>
  void at_ends(const Span& span, Visit&& visit) const {
    const auto list = [&](std::size_t node) {
      for (std::int32_t link = newest_[node]; link >= 0; link = links_[link].older) visit(links_[link].id);
    };
    for (std::size_t left = leaf(span.first), right = leaf(span.last); left > 0; left /= 2, right /= 2) {
      list(left);
      if (right != left) list(right);
    }
  }

 private:
  struct Link {
    std::int32_t id;
    std::int32_t older;
  };

  [[nodiscard]] std::size_t leaf(std::int32_t step) const { return leaves_ + (step - first_); }
  template <typename Visit>
  void for_each_node(const Span& span, Visit&& visit) const {
    for (std::size_t left = leaf(span.first), right = leaf(span.last) + 1; left < right; left /= 2, right /= 2) {
      if (left % 2 == 1) visit(left++);
      if (right % 2 == 1) visit(--right);
    }
  }

  std::size_t leaves_;
  std::int32_t first_;
  std::vector<std::int32_t> newest_;
  std::vector<Link> links_;
};

/// A recursion over the spans, longest first. Its stack is the array `at_`, since it is as deep as there are spans.
class Backtracker {
 public:
  Backtracker(std::span<const Span> spans, const Memory& memory)
      : spans_(spans.begin(), spans.end()),
        memory_(memory),
        order_(spans.size()),
        at_(spans.size()),
        placed_(std::ranges::min(spans, {}, &Span::first).first, std::ranges::max(spans, {}, &Span::last).last) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater{},
                             [&](std::int32_t i) { return std::pair(spans[i].last - spans[i].first, spans[i].size); });
    for (std::size_t depth = 0; depth < spans.size(); ++depth) spans_[depth] = spans[order_[depth]];
  }

  std::optional<std::vector<std::int64_t>> run(std::int64_t budget) {
    std::int32_t depth = 0;
    std::int64_t lowest = 0;
    while (depth < std::ssize(spans_)) {
      throw_if_interrupted();
      const std::int32_t latest_neighbour = find_neighbours(depth);
      budget -= 1 + std::ssize(taken_);
      if (budget < 0) return std::nullopt;
      if (const auto at = next_position(spans_[depth].size, lowest)) {
        at_[depth] = *at;
        placed_.add(spans_[depth], depth);
        ++depth;
        lowest = 0;
        continue;
      }
      // A span that fits nowhere is helped only by moving one of its neighbours: return straight to the latest.
      const std::int32_t back = lowest == 0 ? latest_neighbour : depth - 1;
      if (back < 0) return std::nullopt;
      while (depth > back) placed_.remove(spans_[--depth]);
      lowest = address_of(at_[depth], memory_) + 1;
    }
    std::vector<std::int64_t> addresses(spans_.size());
    for (std::size_t i = 0; i < spans_.size(); ++i) addresses[order_[i]] = address_of(at_[i], memory_);
    return addresses;
  }

 private:
  /// Fills `taken_`, and returns the depth of the neighbour placed last. No placed span is shorter than this one, so
  /// each that meets it is alive at one of its ends.
  std::int32_t find_neighbours(std::int32_t depth) {
    std::int32_t latest = -1;
    taken_.clear();
    placed_.at_ends(spans_[depth], [&](std::int32_t other) {
      const std::int64_t address = address_of(at_[other], memory_);
      taken_.emplace_back(address, address + spans_[other].size);
      latest = std::max(latest, other);
    });
    std::ranges::sort(taken_, {}, &Range::first);
    taken_.emplace_back(memory_.capacity.count(), memory_.capacity.count());
    return latest;
  }

  /// The first position from `lowest` on that is at the bottom or the top of a hole.
  [[nodiscard]] std::optional<BlockCoordinates> next_position(std::int64_t size, std::int64_t lowest) const {
    std::int64_t bottom = 0;
    for (const auto& [begin, end] : taken_) {
      if (begin - size >= std::max(bottom, lowest)) {
        return coordinates_of(bottom >= lowest ? bottom : begin - size, memory_);
      }
      bottom = std::max(bottom, end);
    }
    return std::nullopt;
  }

  using Range = std::pair<std::int64_t, std::int64_t>;

  std::vector<Span> spans_;  // By depth.
  Memory memory_;
  std::vector<std::int32_t> order_;
  std::vector<BlockCoordinates> at_;
  PlacedSpans placed_;
  std::vector<Range> taken_;
};

}  // namespace

BlockCoordinates coordinates_of(std::int64_t address, const Memory& memory) {
  const std::int64_t block = address / memory.block;
  const std::int64_t row = block / memory.grid[1];
  return {row / memory.grid[0], row % memory.grid[0], block % memory.grid[1]};
}

std::int64_t address_of(const BlockCoordinates& at, const Memory& memory) {
  return ((at[0] * memory.grid[0] + at[1]) * memory.grid[1] + at[2]) * memory.block;
}

std::optional<std::vector<std::int64_t>> allocate_longest_first(std::span<const Span> spans, const Memory& memory,
                                                                std::int64_t budget) {
  if (spans.empty()) return std::vector<std::int64_t>{};
  return Backtracker(spans, memory).run(budget);
}

}  // namespace hexfit::placing
