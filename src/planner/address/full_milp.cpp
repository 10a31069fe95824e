#include "planner/address/full_milp.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace hexfit::placing {
namespace {

constexpr double kTolerance = 0.03;  // In blocks: the solver's own, times the height of VTCM.

/// A stretch of a span that is in VTCM, or not, as a whole: a gap, or the steps between two.
struct Piece {
  std::int32_t first = 0;
  std::int32_t last = 0;
  std::int64_t blocks = 0;
  int address = -1;  ///< The column: its first block counted from 1, so that 0 can mean DDR.
  int evicted = -1;  ///< The column, for a gap.

  [[nodiscard]] bool meets(const Piece& other) const {
    return std::max(first, other.first) <= std::min(last, other.last);
  }
};

class Model {
 public:
  Model(const AddressProblem& problem, const Memory& memory)
      : problem_(problem), block_(memory.block), height_(memory.capacity.count() / memory.block) {
    for (std::size_t i = 0; i < problem.spans.size(); ++i) {
      const Span& span = problem.spans[i];
      const std::int64_t blocks = span.size / block_;
      const std::int64_t pin = problem.pins[i] / block_ + 1;
      const int address = problem.pins[i] < 0 ? free_address(blocks) : program_.add_column(0, pin, pin);
      pieces_.push_back({span.first, span.last, blocks, address});
      latest_.push_back(i);
    }
    for (const EvictableGap& evictable : problem.gaps) add_gap(evictable);
    std::vector<Term> cost;
    for (int column = 0; column < std::ssize(program_.costs); ++column) {
      if (program_.costs[column] > 0) cost.push_back({column, program_.costs[column]});
    }
    if (!cost.empty()) program_.add_row(0, cost, static_cast<double>(problem.most_cost));
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if (pieces_[i].meets(pieces_[j])) separate(pieces_[i], pieces_[j]);
      }
    }
    add_load_rows();
  }

  [[nodiscard]] const LinearProgram& program() const { return program_; }

  /// The inverse of `read`.
  [[nodiscard]] std::vector<double> values_of(const AddressSolution& solution) const {
    std::vector<double> values(program_.costs.size());
    const auto put = [&](std::size_t piece, std::int64_t address) {
      const std::int64_t block = address / block_ + 1;
      values[pieces_[piece].address] = static_cast<double>(block);
    };
    for (std::size_t i = 0; i < solution.starts.size(); ++i) put(i, solution.starts[i]);
    for (std::size_t i = 0; i < around_.size(); ++i) {
      const auto& [before, during, after] = around_[i];
      const bool evicted = solution.evicted[i] != 0;
      put(after, solution.returns[i]);
      values[pieces_[during].address] = evicted ? 0 : values[pieces_[before].address];
      values[pieces_[during].evicted] = evicted ? 1 : 0;
      if (evicted && problem_.gaps[i].store > 0) values[stored_.at(problem_.gaps[i].gap.buffer)] = 1;
    }
    for (const auto& [column, a, b] : pairs_) values[column] = values[a] < values[b] ? 1 : 0;
    return values;
  }

  [[nodiscard]] std::optional<AddressSolution> read(const std::vector<double>& values) const {
    // Rounding every address down keeps differences that are whole numbers.
    const auto at = [&](const Piece& piece) {
      return static_cast<std::int64_t>(values[piece.address] + kTolerance) - 1;
    };
    const auto out = [&](const Piece& piece) { return piece.evicted >= 0 && values[piece.evicted] > 0.5; };
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      const Piece& a = pieces_[i];
      if (out(a)) continue;
      if (at(a) < 0 || at(a) + a.blocks > height_) return std::nullopt;
      for (const Piece& b : std::span(pieces_).first(i)) {
        if (!out(b) && a.meets(b) && at(a) < at(b) + b.blocks && at(b) < at(a) + a.blocks) return std::nullopt;
      }
    }
    AddressSolution solution;
    for (std::size_t i = 0; i < problem_.spans.size(); ++i) solution.starts.push_back(at(pieces_[i]) * block_);
    std::set<std::int32_t> stored;
    for (std::size_t i = 0; i < problem_.gaps.size(); ++i) {
      const EvictableGap& evictable = problem_.gaps[i];
      const auto& [before, during, after] = around_[i];
      const bool evicted = out(pieces_[during]);
      if (!evicted && (at(pieces_[before]) != at(pieces_[during]) || at(pieces_[after]) != at(pieces_[during]))) {
        return std::nullopt;
      }
      solution.evicted.push_back(evicted ? 1 : 0);
      solution.returns.push_back(at(pieces_[after]) * block_);
      if (evicted) solution.cost += evictable.cost + (stored.insert(evictable.gap.buffer).second ? evictable.store : 0);
    }
    return solution.cost <= problem_.most_cost ? std::optional(solution) : std::nullopt;
  }

 private:
  [[nodiscard]] double top(std::int64_t blocks) const { return static_cast<double>(height_ - blocks + 1); }
  int free_address(std::int64_t blocks) { return program_.add_column(0, 1, top(blocks)); }

  /// Cuts the span's latest piece in three. The outer two may have no steps.
  void add_gap(const EvictableGap& evictable) {
    const std::size_t before = latest_[evictable.span];
    const Piece whole = pieces_[before];
    const double highest = top(whole.blocks);
    const int address = program_.add_column(0, 1, highest, Domain::kSemiContinuous);
    const int evicted = program_.add_column(static_cast<double>(evictable.cost), 0, 1, Domain::kInteger);
    pieces_[before].last = evictable.gap.first - 1;
    pieces_.push_back({std::max(whole.first, evictable.gap.first), std::min(whole.last, evictable.gap.last),
                       whole.blocks, address, evicted});
    pieces_.push_back({evictable.gap.last + 1, whole.last, whole.blocks, free_address(whole.blocks)});
    latest_[evictable.span] = pieces_.size() - 1;
    around_.push_back({before, pieces_.size() - 2, pieces_.size() - 1});

    // Evicted, its address is 0. Kept, it has that of the pieces on both sides.
    program_.add_row(-kUnbounded, {{address, 1}, {evicted, highest}}, highest);
    for (const int side : {whole.address, pieces_.back().address}) {
      program_.add_row(0, {{side, 1}, {address, -1}}, kUnbounded);
      program_.add_row(-kUnbounded, {{side, 1}, {address, -1}, {evicted, -highest}}, 0);
    }
    if (evictable.store == 0) return;
    const auto [stored, is_new] = stored_.emplace(evictable.gap.buffer, 0);
    if (is_new) stored->second = program_.add_column(static_cast<double>(evictable.store), 0, 1, Domain::kInteger);
    program_.add_row(0, {{stored->second, 1}, {evicted, -1}}, kUnbounded);
  }

  [[nodiscard]] bool pinned(const Piece& piece) const {
    return piece.evicted < 0 && program_.column_lower[piece.address] == program_.column_upper[piece.address];
  }

  /// One lies wholly below the other, unless either is in DDR.
  void separate(const Piece& a, const Piece& b) {
    const auto low = [&](const Piece& piece) { return program_.column_lower[piece.address]; };
    if (pinned(a) && pinned(b) && (low(a) + a.blocks <= low(b) || low(b) + b.blocks <= low(a))) return;
    const int a_is_lower = program_.add_column(0, 0, 1, Domain::kInteger);
    const auto big = static_cast<double>(height_ + 1);
    const auto add = [&](const Piece& lower, const Piece& upper, double factor, double slack) {
      std::vector<Term> terms{{lower.address, 1}, {upper.address, -1}, {a_is_lower, factor}};
      for (const int evicted : {a.evicted, b.evicted}) {
        if (evicted >= 0) terms.push_back({evicted, -big});
      }
      program_.add_row(-kUnbounded, terms, slack - static_cast<double>(lower.blocks));
    };
    add(a, b, big, big);
    add(b, a, -big, 0);
    pairs_.push_back({a_is_lower, a.address, b.address});
  }

  /// These follow from the other rows, but not in the relaxation, which would prove nothing without them.
  void add_load_rows() {
    std::map<std::int32_t, std::int64_t> loads;
    for (const Piece& piece : pieces_) loads.emplace(piece.first, 0);
    for (auto& [step, load] : loads) {
      std::vector<Term> freed;
      for (const Piece& piece : pieces_) {
        if (step < piece.first || step > piece.last) continue;
        load += piece.blocks;
        if (piece.evicted >= 0) freed.push_back({piece.evicted, static_cast<double>(piece.blocks)});
      }
      if (load > height_) program_.add_row(static_cast<double>(load - height_), freed, kUnbounded);
    }
  }

  const AddressProblem& problem_;
  std::int64_t block_;
  std::int64_t height_;
  LinearProgram program_;
  std::vector<Piece> pieces_;                       // The first piece of each span comes first.
  std::vector<std::size_t> latest_;                 // For each span.
  std::vector<std::array<std::size_t, 3>> around_;  // For each gap: the pieces before, during and after it.
  std::map<std::int32_t, int> stored_;
  std::vector<std::array<int, 3>>
      pairs_;  // The column that says whether the first of two addresses is lower, and those.
};

}  // namespace

std::optional<AddressSolution> solve_full_milp(const AddressProblem& problem, const Memory& memory,
                                               const Limits& limits, Solver& solver, const AddressSolution* start) {
  const Model model(problem, memory);
  const std::vector<double> values = start == nullptr ? std::vector<double>() : model.values_of(*start);
  const Solution solution = solver.solve(model.program(), "full_milp", limits, values);
  return solution.values.empty() ? std::nullopt : model.read(solution.values);
}

}  // namespace hexfit::placing
