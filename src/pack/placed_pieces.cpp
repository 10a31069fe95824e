#include "pack/placed_pieces.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace hexfit::pack {

bool pins_collide(const Problem& problem) {
  std::vector<Piece> pinned;
  for (const Piece& piece : problem.pieces) {
    const std::int64_t pin = problem.items[piece.item].pin;
    if (pin >= 0) pinned.push_back({piece.item, piece.first, piece.last, pin + piece.bottom, pin + piece.top});
  }
  std::ranges::sort(pinned, {}, &Piece::first);
  std::map<std::int64_t, Piece> by_top;  // Disjoint. One that has ended stays until another takes its bytes.
  for (const Piece& piece : pinned) {
    auto other = by_top.upper_bound(piece.bottom);
    for (; other != by_top.end() && other->second.bottom < piece.top; other = by_top.erase(other)) {
      if (other->second.meets(piece)) return true;
    }
    by_top.emplace_hint(other, piece.top, piece);
  }
  return false;
}

PlacedPieces::PlacedPieces(const Problem& problem)
    : problem_(problem),
      leaves_(static_cast<int>(std::bit_ceil(problem.pieces.size() / kLeafSize + 1))),
      starting_before_(problem.sections() + 1),
      placed_(problem.pieces.size()),
      latest_(2 * static_cast<std::size_t>(leaves_)) {
  for (const Piece& piece : problem.pieces) ++starting_before_[piece.first + 1];
  std::partial_sum(starting_before_.begin(), starting_before_.end(), starting_before_.begin());
  std::vector<int> next = starting_before_;
  slot_.reserve(problem.pieces.size());
  for (const Piece& piece : problem.pieces) slot_.push_back(next[piece.first]++);
}

void PlacedPieces::place(int item, std::int64_t offset) {
  for (int index = problem_.items[item].first_piece; index < problem_.items[item].last_piece; ++index) {
    const Piece& piece = problem_.pieces[index];
    placed_[slot_[index]] = {item, piece.first, piece.last, offset + piece.bottom, offset + piece.top};
    for (int node = leaves_ + slot_[index] / kLeafSize; node > 0 && latest_[node] < piece.last; node /= 2) {
      latest_[node] = piece.last;
    }
  }
}

void PlacedPieces::place_pins() {
  for (int item = 0; item < problem_.count(); ++item) {
    if (problem_.items[item].pinned()) place(item, problem_.items[item].pin);
  }
}

std::int64_t PlacedPieces::lowest_free(int item, std::int64_t from) {
  barred_.clear();  // Open intervals of offsets.
  for (const Piece& own : problem_.pieces_of(item)) {
    for_each_within(own.first, own.last, [&](const Piece& other) {
      if (other.top - own.bottom > from) barred_.emplace_back(other.bottom - own.top, other.top - own.bottom);
    });
  }
  std::ranges::sort(barred_, {}, [](const auto& interval) { return interval.first; });
  const std::int64_t alignment = problem_.items[item].alignment;
  std::int64_t offset = align_up(from, alignment);
  for (const auto& [begin, end] : barred_) {
    if (begin >= offset) break;
    if (end > offset) offset = align_up(end, alignment);
  }
  return offset;
}

}  // namespace hexfit::pack
