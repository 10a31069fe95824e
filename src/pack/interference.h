// Which items are alive together, listed in full for the exact searches. Its size is in proportion to `Problem::pairs`.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pack/problem.h"

namespace hexfit::pack {

/// Lists of items, end to end in one array.
class ItemLists {
 public:
  /// `each(add)` calls `add(list, item)` for every entry. It is run twice: to count, then to fill.
  template <typename Each>
  ItemLists(int count, const Each& each) : starts_(count + 2) {
    each([&](int list, int /*item*/) { ++starts_[list + 2]; });
    for (int list = 2; list < count + 2; ++list) starts_[list] += starts_[list - 1];
    items_.resize(starts_.back());
    each([&](int list, int item) { items_[starts_[list + 1]++] = item; });
  }

  [[nodiscard]] std::span<const int> operator[](int list) const {
    return {items_.data() + starts_[list], items_.data() + starts_[list + 1]};
  }

 private:
  std::vector<int> starts_, items_;
};

struct Interference {
  explicit Interference(const Problem& problem);

  ItemLists members;     ///< Of each section.
  ItemLists neighbours;  ///< Of each item, each once.
};

/// How far above the offset of `below` that of its neighbour `above` must be, counting overhangs as filled in.
[[nodiscard]] std::int64_t clearance(const Problem& problem, int below, int above);

}  // namespace hexfit::pack
