#include "pack/skyline.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace hexfit::pack {
namespace {

struct Segment {
  int first, last;
  std::int64_t height;
};

// The skyline as two stacks that meet at a cursor, which only ever needs to move downhill.
class Contour {
 public:
  explicit Contour(int sections)
      : left_{{-1, 0, kUnbounded}}, right_{{sections, sections + 1, kUnbounded}, {0, sections, 0}} {}

  /// Takes out a segment that is lower than both its neighbours.
  Segment take_valley() {
    Segment segment = pop(right_);
    while (true) {
      if (left_.back().height == segment.height) segment.first = pop(left_).first;
      if (right_.back().height == segment.height) {
        segment.last = pop(right_).last;
      } else if (left_.back().height < segment.height) {
        right_.push_back(std::exchange(segment, pop(left_)));
      } else if (right_.back().height < segment.height) {
        left_.push_back(std::exchange(segment, pop(right_)));
      } else {
        return segment;
      }
    }
  }

  void put_back_flooded(Segment valley) {
    valley.height = std::min(left_.back().height, right_.back().height);
    right_.push_back(valley);
  }

  void put_back_with(const Segment& valley, const Segment& raised) {
    if (raised.last < valley.last) right_.push_back({raised.last, valley.last, valley.height});
    right_.push_back(raised);
    if (valley.first < raised.first) right_.push_back({valley.first, raised.first, valley.height});
  }

 private:
  static Segment pop(std::vector<Segment>& stack) {
    const Segment segment = stack.back();
    stack.pop_back();
    return segment;
  }

  std::vector<Segment> left_, right_;
};

}  // namespace

Skyline::Skyline(const Problem& problem)
    : problem_(problem),
      leaves_(static_cast<int>(std::bit_ceil(problem.items.size()))),
      tree_(2 * static_cast<std::size_t>(leaves_)),
      leaf_(problem.count()) {
  if (problem.has_pins) pins_.emplace(problem).place_pins();
  std::vector<Point> points;
  points.reserve(problem.count());
  for (int item = 0; item < problem.count(); ++item) {
    points.push_back({problem.items[item].first, problem.items[item].last, item});
  }
  build(1, points, leaves_);
}

void Skyline::build(int node, std::span<Point> points, int width) {
  if (points.empty()) return;
  Span least{kNone, kNone}, most{0, 0};
  for (const Point& point : points) {
    least = {std::min(least.first, point.first), std::min(least.last, point.last)};
    most = {std::max(most.first, point.first), std::max(most.last, point.last)};
  }
  tree_[node] = {most.first, least.last};
  if (width == 1) {
    leaf_[points[0].item] = node;
    return;
  }
  const std::size_t half = std::min<std::size_t>(width / 2, points.size());
  // Short lifetimes lie along a diagonal, where the order by start that they arrive in needs no change.
  const auto axis = 2 * std::int64_t{most.first - least.first} >= most.last - least.last ? &Point::first : &Point::last;
  if (!std::ranges::is_sorted(points, {}, axis)) std::ranges::nth_element(points, points.begin() + half, {}, axis);
  build(2 * node, points.first(half), width / 2);
  build(2 * node + 1, points.subspan(half), width / 2);
}

void Skyline::find(int node, Span valley, int& rank) const {
  const Node& here = tree_[node];
  if (here.rank >= rank || here.latest_first < valley.first || here.earliest_last > valley.last) return;
  const Span span = spans_[here.rank];
  if (span.first >= valley.first && span.last <= valley.last) {
    rank = here.rank;
    return;
  }
  const int left = 2 * node;
  const int likelier = tree_[left + 1].rank < tree_[left].rank ? left + 1 : left;
  find(likelier, valley, rank);
  find(likelier ^ 1, valley, rank);
}

void Skyline::remove(int item, int rank) {
  tree_[leaf_[item]].rank = kNone;
  for (int node = leaf_[item]; node > 1 && tree_[node / 2].rank == rank; node /= 2) {
    tree_[node / 2].rank = std::min(tree_[node].rank, tree_[node ^ 1].rank);
  }
}

Offsets Skyline::fill(std::span<const int> order) {
  spans_.clear();
  for (const int item : order) {
    tree_[leaf_[item]].rank = static_cast<int>(spans_.size());
    spans_.push_back({problem_.items[item].first, problem_.items[item].last});
  }
  for (int node = 2 * leaves_ - 1; node > 1; node -= 2) {
    tree_[node / 2].rank = std::min(tree_[node].rank, tree_[node - 1].rank);
  }

  std::vector<std::int64_t> offsets(problem_.count());
  std::ranges::transform(problem_.items, offsets.begin(), &Item::pin);
  Contour contour(problem_.sections());
  while (tree_[1].rank != kNone) {
    const Segment valley = contour.take_valley();
    int rank = kNone;
    find(1, {valley.first, valley.last}, rank);
    if (rank == kNone) {
      contour.put_back_flooded(valley);
      continue;
    }
    const int index = order[rank];
    const Item& item = problem_.items[index];
    offsets[index] = pins_ ? pins_->lowest_free(index, valley.height) : align_up(valley.height, item.alignment);
    remove(index, rank);
    contour.put_back_with(valley, {item.first, item.last, offsets[index] + item.size});
  }
  return make_offsets(problem_, std::move(offsets));
}

}  // namespace hexfit::pack
