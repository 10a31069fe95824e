// One greedy pass in about n log n: fill the valleys of the skyline, each with the most urgent item that lies in it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pack/placed_pieces.h"
#include "pack/problem.h"

namespace hexfit::pack {

class Skyline {
 public:
  /// The problem's pins do not collide.
  explicit Skyline(const Problem& problem);

  /// `order` holds every unpinned item, most urgent first. Gaps are treated as held.
  [[nodiscard]] Offsets fill(std::span<const int> order);

 private:
  static constexpr int kNone = INT32_MAX;

  struct Span {
    int first, last;
  };
  // Of a k-d tree over the items as points (first, last).
  struct Node {
    int latest_first = -1, earliest_last = kNone;
    int rank = kNone;  // Of the most urgent unplaced item below.
  };
  struct Point {
    int first, last, item;
  };

  void build(int node, std::span<Point> points, int width);
  void find(int node, Span valley, int& rank) const;
  void remove(int item, int rank);

  const Problem& problem_;
  std::optional<PlacedPieces> pins_;
  int leaves_;
  std::vector<Node> tree_;
  std::vector<int> leaf_;    // Of each item.
  std::vector<Span> spans_;  // By rank.
};

}  // namespace hexfit::pack
