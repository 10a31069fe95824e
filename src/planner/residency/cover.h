// Residency as a covering problem: each overfull step must shed its excess by evicting gaps that cross it.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/residency/timeline.h"

namespace hexfit::placing {

inline constexpr std::int32_t kNoStore = -1;

/// Evicting frees `size` in the rows `[begin, end)`, and costs `cost`, plus its store's cost unless another choice has
/// paid that.
struct Choice {
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::int64_t size = 0;
  std::int64_t cost = 0;
  std::int32_t store = kNoStore;
  bool spills = false;
  friend auto operator<=>(const Choice&, const Choice&) = default;
};

struct Cover {
  std::vector<std::int64_t> excess;  ///< For each row. Evicting every choice is enough.
  std::vector<Choice> choices;       ///< By `begin`.
  std::vector<std::int64_t> stores;  ///< The cost of each spill that two or more choices share.
  friend auto operator<=>(const Cover&, const Cover&) = default;
};

/// A cover, and for each of its choices the gap, or the choice of a larger cover, that it stands for.
struct Part {
  Cover cover;
  std::vector<std::int32_t> source;
  std::vector<std::int32_t> rows;  ///< If they matter: the same for its rows.

  void copy_back(const Evicted& own, Evicted& whole) const;
  [[nodiscard]] Evicted restrict(const Evicted& whole) const;
};

/// The problem for a timeline, already reduced.
[[nodiscard]] Part make_cover(const Workload& workload, const Timeline& timeline, Bytes capacity);

/// An equivalent problem without the rows that have no excess or that a neighbour implies, and without the choices
/// that are then useless. The choices of `part` may come in any order, and an excess may be out of reach.
[[nodiscard]] Part reduce(const Part& part);

/// What is left to do once `fixed` is evicted, with only the choices `open` to do it.
[[nodiscard]] Part remainder(const Cover& cover, const Evicted& fixed, const std::vector<std::int32_t>& open);

/// The groups of rows that share no choice and no store, as problems of their own.
[[nodiscard]] std::vector<Part> independent_parts(const Cover& cover);

[[nodiscard]] std::int64_t cost_of(const Cover& cover, const Evicted& evicted);

/// For each row, what is evicted minus its excess.
[[nodiscard]] std::vector<std::int64_t> room_left(const Cover& cover, const Evicted& evicted);

[[nodiscard]] bool meets_every_row(const Cover& cover, const Evicted& evicted);

/// For each store, the number of evicted choices that use it.
[[nodiscard]] std::vector<std::int32_t> store_users(const Cover& cover, const Evicted& evicted);

/// Adds evictions to `evicted` until every row is met, then takes back those that turn out needless.
[[nodiscard]] Evicted evict_furthest(const Cover& cover, Evicted evicted);

[[nodiscard]] inline Evicted evict_furthest(const Cover& cover) {
  return evict_furthest(cover, Evicted(cover.choices.size()));
}

}  // namespace hexfit::placing
