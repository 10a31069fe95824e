// Which bytes are taken when: the exact rule of collision, for any gaps, without lists of pairs.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "pack/problem.h"

namespace hexfit::pack {

[[nodiscard]] bool pins_collide(const Problem& problem);

class PlacedPieces {
 public:
  explicit PlacedPieces(const Problem& problem);

  void place(int item, std::int64_t offset);

  void place_pins();

  /// The least aligned offset from `from` up at which `item` meets nothing placed.
  [[nodiscard]] std::int64_t lowest_free(int item, std::int64_t from);

  /// Calls `visit` with each placed piece that reaches into the sections [first, last).
  template <typename Visit>
  void for_each_within(int first, int last, const Visit& visit) const {
    descend(1, 0, leaves_, first, starting_before_[last], visit);
  }

 private:
  static constexpr int kLeafSize = 16;

  template <typename Visit>
  void descend(int node, int leaf, int width, int first, int end, const Visit& visit) const {
    if (latest_[node] <= first || leaf * kLeafSize >= end) return;
    if (width > 1) {
      descend(2 * node, leaf, width / 2, first, end, visit);
      descend(2 * node + 1, leaf + width / 2, width / 2, first, end, visit);
      return;
    }
    for (int slot = leaf * kLeafSize; slot < end && slot < (leaf + 1) * kLeafSize; ++slot) {
      if (placed_[slot].last > first) visit(placed_[slot]);
    }
  }

  const Problem& problem_;
  int leaves_;
  std::vector<int> starting_before_;  // For each section, how many pieces start before it.
  std::vector<int> slot_;             // Of each piece, in order of first section.
  std::vector<Piece> placed_;         // By slot, at their addresses; `last` is 0 until placed.
  std::vector<int> latest_;           // A binary tree over the slots, of the greatest `last`.
  std::vector<std::pair<std::int64_t, std::int64_t>> barred_;
};

}  // namespace hexfit::pack
