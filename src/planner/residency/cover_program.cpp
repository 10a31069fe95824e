#include "planner/residency/cover_program.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace hexfit::placing {
namespace {

/// Those of one buffer.
using Choices = std::span<const std::int32_t>;

/// The choices that share no store, then those of each store.
std::vector<std::int32_t> by_buffer(const Cover& cover) {
  std::vector<std::int32_t> position(cover.stores.size() + 2);
  for (const Choice& choice : cover.choices) ++position[choice.store + 2];
  std::partial_sum(position.begin(), position.end(), position.begin());
  std::vector<std::int32_t> ids(cover.choices.size());
  for (std::int32_t id = 0; id < std::ssize(ids); ++id) ids[position[cover.choices[id].store + 1]++] = id;
  return ids;
}

/// The columns of a cover: each counts how many of some interchangeable choices are evicted.
class Columns {
 public:
  Columns(const Cover& cover, Domain domain) : cover_(cover), column_(cover.choices.size()), rank_(column_.size()) {
    for (const Choice& choice : cover.choices) unit_ = std::gcd(unit_, choice.size);
    const std::vector<std::int32_t> ids = by_buffer(cover);
    std::vector<Choices> buffers;
    for (auto first = ids.begin(); first != ids.end();) {
      const std::int32_t store = cover.choices[*first].store;
      const auto other = [&](std::int32_t id) { return store == kNoStore || cover.choices[id].store != store; };
      const auto end = std::find_if(first + 1, ids.end(), other);
      buffers.emplace_back(first, end);
      first = end;
    }
    for (const std::vector<Choices>& same : classes(buffers)) add_class(same, domain);
  }

  /// Each row is the difference of two neighbouring ones, with a column for the room left. A choice then has two
  /// entries however long it is. Returns the first of the new columns.
  int add_rows_as_differences() {
    const std::size_t rows = cover_.excess.size();
    const int first_room = static_cast<int>(program.costs.size());
    std::vector<std::vector<Term>> terms(rows + 1);
    for (const std::int32_t id : examples_) {
      const Choice& choice = cover_.choices[id];
      terms[choice.begin].push_back({column_[id], units(choice.size)});
      terms[choice.end].push_back({column_[id], -units(choice.size)});
    }
    for (std::size_t row = 0; row < rows; ++row) {
      const int room = program.add_column(0, 0, kUnbounded);
      terms[row].push_back({room, -1});
      terms[row + 1].push_back({room, 1});
      const double change = units(cover_.excess[row]) - (row == 0 ? 0 : units(cover_.excess[row - 1]));
      program.add_row(change, terms[row], change);
    }
    return first_room;
  }

  /// Written out, the rows are knapsacks, for which the solver has good cuts.
  void add_rows_in_full() {
    std::vector<std::vector<Term>> terms(cover_.excess.size());
    for (const std::int32_t id : examples_) {
      const Choice& choice = cover_.choices[id];
      for (auto row = choice.begin; row < choice.end; ++row) terms[row].push_back({column_[id], units(choice.size)});
    }
    for (std::size_t row = 0; row < terms.size(); ++row) {
      program.add_row(units(cover_.excess[row]), terms[row], kUnbounded);
    }
  }

  /// Within a class the first buffers go first, so that they share their stores.
  [[nodiscard]] std::vector<double> shares(const std::vector<double>& values) const {
    std::vector<double> result(column_.size());
    for (std::size_t id = 0; id < result.size(); ++id) result[id] = std::clamp(values[column_[id]] - rank_[id], 0., 1.);
    return result;
  }

  [[nodiscard]] std::vector<double> values(const Evicted& evicted) const {
    std::vector<double> result(program.costs.size());
    for (std::size_t id = 0; id < evicted.size(); ++id) result[column_[id]] += evicted[id];
    for (const auto& [store, user] : links_) result[store] = std::max(result[store], result[user]);
    return result;
  }

  [[nodiscard]] std::int64_t unit() const { return unit_; }

  LinearProgram program;

 private:
  using Fate = std::array<std::int64_t, 5>;

  [[nodiscard]] Fate fate(std::int32_t id) const {
    const Choice& choice = cover_.choices[id];
    const std::int64_t store = choice.store == kNoStore ? -1 : cover_.stores[choice.store];
    return {choice.begin, choice.end, choice.size, 2 * choice.cost + (choice.spills ? 1 : 0), store};
  }
  [[nodiscard]] double units(std::int64_t bytes) const { return static_cast<double>(ceil_div(bytes, unit_)); }

  [[nodiscard]] std::vector<std::vector<Choices>> classes(const std::vector<Choices>& buffers) const {
    const auto fate_of = [&](std::int32_t id) { return fate(id); };
    std::vector<std::vector<Choices>> result;
    std::unordered_map<std::uint64_t, std::size_t> known;
    for (const Choices buffer : buffers) {
      std::uint64_t hash = 0;
      for (const std::int32_t id : buffer) hash = XXH3_64bits_withSeed(fate(id).data(), sizeof(Fate), hash);
      const auto [at, is_new] = known.try_emplace(hash, result.size());
      if (!is_new && std::ranges::equal(buffer, result[at->second].front(), {}, fate_of, fate_of)) {
        result[at->second].push_back(buffer);
      } else {
        result.push_back({buffer});
      }
    }
    return result;
  }

  void add_class(const std::vector<Choices>& buffers, Domain domain) {
    const auto count = static_cast<double>(buffers.size());
    const Choices first = buffers.front();
    const std::int32_t store = cover_.choices[first[0]].store;
    const int stored = store == kNoStore ? -1 : program.add_column(cover_.stores[store], 0, count, domain);
    for (std::size_t gap = 0; gap < first.size(); ++gap) {
      const int column = program.add_column(cover_.choices[first[gap]].cost, 0, count, domain);
      examples_.push_back(first[gap]);
      for (int rank = 0; rank < std::ssize(buffers); ++rank) {
        column_[buffers[rank][gap]] = column;
        rank_[buffers[rank][gap]] = rank;
      }
      if (stored < 0) continue;
      program.add_row(0, {{stored, 1}, {column, -1}}, kUnbounded);
      links_.emplace_back(stored, column);
    }
  }

  const Cover& cover_;
  std::int64_t unit_ = 0;
  std::vector<int> column_;
  std::vector<int> rank_;
  std::vector<std::int32_t> examples_;  // One choice for each column.
  std::vector<std::pair<int, int>> links_;
};

}  // namespace

Fractional solve_linear(const Cover& cover, const Limits& limits, Solver& solver) {
  Columns columns(cover, Domain::kContinuous);
  const int first_room = columns.add_rows_as_differences();
  const Solution solution = solver.solve(columns.program, "residency_lp", limits);
  Fractional result{.prices = std::vector<double>(cover.excess.size())};
  if (!solution.values.empty()) result.shares = columns.shares(solution.values);
  for (std::size_t row = 0; !solution.reduced_costs.empty() && row < result.prices.size(); ++row) {
    result.prices[row] = std::max(0.0, solution.reduced_costs[first_room + row]) / static_cast<double>(columns.unit());
  }
  return result;
}

Integral solve_integer(const Cover& cover, const Evicted& start, const Limits& limits, Solver& solver) {
  Columns columns(cover, Domain::kInteger);
  columns.add_rows_in_full();
  const Solution solution = solver.solve(columns.program, "residency_milp", limits, columns.values(start));
  Integral result{start};
  if (solution.values.empty()) return result;

  Evicted found;
  for (const double share : columns.shares(solution.values)) found.push_back(share > 0.5 ? 1 : 0);
  if (meets_every_row(cover, found) && cost_of(cover, found) < cost_of(cover, start)) result.evicted = std::move(found);
  const auto cost = static_cast<double>(cost_of(cover, result.evicted));
  result.bound = static_cast<std::int64_t>(std::clamp(std::ceil(solution.bound - 0.01), 0.0, cost));
  return result;
}

}  // namespace hexfit::placing
