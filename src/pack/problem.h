// The form that the solvers work on. Time is cut into sections, the maximal sets of pieces alive together:
//
//   a  ======          sections: 0 = {a, b}, 1 = {b, c}, 2 = {c, d}
//   b    ========      a covers [0, 1), b [0, 2), c [1, 3), d [2, 3)
//   c         ======
//   d             ===
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pack/pack.h"

namespace hexfit::pack {

/// `pack` refuses input whose heights could reach this, so the solvers may add any two heights.
inline constexpr std::int64_t kUnbounded = std::int64_t{1} << 62;

[[nodiscard]] inline std::int64_t align_up(std::int64_t value, std::int64_t alignment) {
  return alignment == 1 ? value : (value + alignment - 1) / alignment * alignment;
}

/// The bytes [bottom, top) of a buffer, held during [lower, upper).
struct Holding {
  std::int64_t lower, upper, bottom, top;
};

/// Appends what `buffer` holds, in order of time.
void append_holdings(const Buffer& buffer, std::vector<Holding>& holdings);

/// A holding, over the sections [first, last).
struct Piece {
  int item, first, last;
  std::int64_t bottom, top;

  [[nodiscard]] bool meets(const Piece& other) const { return first < other.last && other.first < last; }
};

/// A buffer. Its pieces lie within the sections [first, last).
struct Item {
  int first, last;
  int first_piece, last_piece;
  std::int64_t size, alignment;
  std::int64_t pin;  ///< Negative if there is none.

  [[nodiscard]] bool pinned() const { return pin >= 0; }
};

struct Problem {
  std::vector<Item> items;
  std::vector<Piece> pieces;
  std::vector<std::int64_t> load;  ///< Bytes held in each section.
  std::int64_t max_load = 0;
  std::int64_t lower_bound = 0;       ///< On the height.
  std::int64_t common_alignment = 0;  ///< Divides every offset.
  std::int64_t pairs = 0;             ///< Of pieces that meet.
  bool has_pins = false;
  bool has_gaps = false;
  bool has_overhangs = false;  ///< Some piece has room beneath it, where another item can lie.

  [[nodiscard]] int count() const { return static_cast<int>(items.size()); }
  [[nodiscard]] int sections() const { return static_cast<int>(load.size()); }
  [[nodiscard]] std::span<const Piece> pieces_of(int item) const {
    return {pieces.data() + items[item].first_piece, pieces.data() + items[item].last_piece};
  }
};

/// There is at least one buffer, and each holds something.
[[nodiscard]] Problem make_problem(std::span<const Buffer> buffers);

/// An offset for each item, with no collision.
struct Offsets {
  std::vector<std::int64_t> of_item;
  std::int64_t height = kUnbounded;
};

[[nodiscard]] Offsets make_offsets(const Problem& problem, std::vector<std::int64_t> offsets);

}  // namespace hexfit::pack
