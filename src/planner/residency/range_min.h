// An array with addition to a range, and the least value of a range, each in logarithmic time.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

namespace hexfit::placing {

/// Ranges are `[begin, end)` and not empty.
class RangeMin {
 public:
  explicit RangeMin(const std::vector<std::int64_t>& values)
      : leaves_(std::bit_ceil(values.size() + 2)), above_parent_(2 * leaves_, kHuge) {
    std::ranges::copy(values, above_parent_.begin() + static_cast<std::ptrdiff_t>(leaves_) + 1);
    for (std::size_t node = leaves_ - 1; node > 0; --node) {
      above_parent_[node] = 0;
      lift(node);
    }
  }

  void add(std::size_t begin, std::size_t end, std::int64_t amount) {
    // The two walkers start just outside the range; the siblings on their inner sides make it up.
    std::size_t left = leaves_ + begin;
    std::size_t right = leaves_ + end + 1;
    while ((left ^ right) != 1) {
      if (left % 2 == 0) above_parent_[left + 1] += amount;
      if (right % 2 == 1) above_parent_[right - 1] += amount;
      lift(left /= 2);
      lift(right /= 2);
    }
    while (left > 1) lift(left /= 2);
  }

  [[nodiscard]] std::int64_t least(std::size_t begin, std::size_t end) const {
    std::size_t left = leaves_ + begin;
    std::size_t right = leaves_ + end + 1;
    std::int64_t least_left = kHuge;
    std::int64_t least_right = kHuge;
    while ((left ^ right) != 1) {
      if (left % 2 == 0) least_left = std::min(least_left, above_parent_[left + 1]);
      if (right % 2 == 1) least_right = std::min(least_right, above_parent_[right - 1]);
      least_left += above_parent_[left /= 2];
      least_right += above_parent_[right /= 2];
    }
    std::int64_t result = std::min(least_left, least_right);
    while (left > 1) result += above_parent_[left /= 2];
    return result;
  }

 private:
  static constexpr std::int64_t kHuge = std::numeric_limits<std::int64_t>::max() / 4;

  void lift(std::size_t node) {
    const std::int64_t shared = std::min(above_parent_[2 * node], above_parent_[2 * node + 1]);
    above_parent_[2 * node] -= shared;
    above_parent_[2 * node + 1] -= shared;
    above_parent_[node] += shared;
  }

  std::size_t leaves_;
  std::vector<std::int64_t> above_parent_;  // The least value under each node, minus the least under its parent.
};

}  // namespace hexfit::placing
