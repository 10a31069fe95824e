// The exact search for problems with overhangs, where an item can be above another at one time and beneath it later.
// It puts everything as low as its decisions allow, finds two pieces that collide, and tries each on top.
#include <algorithm>
#include <optional>
#include <utility>

#include "pack/method.h"

namespace hexfit::pack {
namespace {

constexpr std::int64_t kPairsInOneStep = 64;

/// A difference constraint: the offset of `above` is at least that of `below` plus `distance`, of either sign.
struct Constraint {
  int below, above;
  std::int64_t distance;
};

class DisjunctiveSearch final : public Method {
 public:
  DisjunctiveSearch(const Problem& problem, const Interference& interference)
      : problem_(problem), interference_(interference) {}

  Outcome run(const Goal& goal) override {
    if (goal.target != target_) aim_at(goal.target);
    Outcome outcome;
    for (; possible_ && outcome.steps < goal.steps && !goal.deadline.passed(); ++outcome.steps) {
      if (!pending_.empty()) {
        if (!propagate()) back_up();
        continue;
      }
      outcome.steps += problem_.pairs / kPairsInOneStep;
      const std::optional<Choice> choice = lowest_collision();
      if (!choice) {
        outcome.packing = make_offsets(problem_, offsets_);
        break;
      }
      choices_.push_back(*choice);
      impose(choice->constraint);
    }
    outcome.impossible = !possible_;
    return outcome;
  }

 private:
  struct Choice {
    Constraint constraint;
    std::optional<Constraint> other;  // Until it has been tried.
    std::size_t trail_size;
  };
  struct Propagation {
    Constraint constraint;
    std::int64_t path;  // The sum of the distances from the newest constraint to this one.
  };

  void aim_at(std::int64_t target) {
    target_ = target;
    possible_ = problem_.lower_bound <= target;
    offsets_.clear();
    for (const Item& item : problem_.items) offsets_.push_back(std::max<std::int64_t>(item.pin, 0));
    constraints_.assign(problem_.count(), {});
    choices_.clear();
    pending_.clear();
    trail_.clear();
  }

  [[nodiscard]] std::optional<Choice> lowest_collision() const {
    std::optional<Choice> choice;
    std::int64_t lowest = kUnbounded;
    const auto consider = [&](const Piece& a, const Piece& b) {
      const std::int64_t bottom = std::max(offsets_[a.item] + a.bottom, offsets_[b.item] + b.bottom);
      const std::int64_t a_top = offsets_[a.item] + a.top;
      const std::int64_t b_top = offsets_[b.item] + b.top;
      if (!a.meets(b) || bottom >= std::min({a_top, b_top, lowest})) return;
      lowest = bottom;
      choice = {{a.item, b.item, a.top - b.bottom}, Constraint{b.item, a.item, b.top - a.bottom}, trail_.size()};
      if (b_top < a_top) std::swap(choice->constraint, *choice->other);
    };
    for (const Piece& piece : problem_.pieces) {
      for (const int other : interference_.neighbours[piece.item]) {
        if (other < piece.item) continue;
        for (const Piece& others : problem_.pieces_of(other)) consider(piece, others);
      }
    }
    return choice;
  }

  void impose(const Constraint& constraint) {
    constraints_[constraint.below].push_back(constraint);
    pending_.assign({{constraint, constraint.distance}});
  }

  bool propagate() {
    const auto [constraint, path] = pending_.back();
    pending_.pop_back();
    const Item& item = problem_.items[constraint.above];
    const std::int64_t least = offsets_[constraint.below] + constraint.distance;
    if (least <= offsets_[constraint.above]) return true;
    const bool above_itself = constraint.above == choices_.back().constraint.below && path > 0;
    const std::int64_t offset = align_up(least, item.alignment);
    if (above_itself || item.pinned() || offset > target_ - item.size) return false;
    trail_.emplace_back(constraint.above, std::exchange(offsets_[constraint.above], offset));
    for (const Constraint& next : constraints_[constraint.above]) pending_.push_back({next, path + next.distance});
    return true;
  }

  void back_up() {
    for (; !choices_.empty(); choices_.pop_back()) {
      Choice& choice = choices_.back();
      for (; trail_.size() > choice.trail_size; trail_.pop_back()) offsets_[trail_.back().first] = trail_.back().second;
      constraints_[choice.constraint.below].pop_back();
      if (!choice.other) continue;
      choice.constraint = *std::exchange(choice.other, std::nullopt);
      impose(choice.constraint);
      return;
    }
    possible_ = false;
  }

  const Problem& problem_;
  const Interference& interference_;
  std::int64_t target_ = -1;
  bool possible_ = true;
  std::vector<std::int64_t> offsets_;
  std::vector<std::vector<Constraint>> constraints_;  // By the item below.
  std::vector<Choice> choices_;
  std::vector<Propagation> pending_;
  std::vector<std::pair<int, std::int64_t>> trail_;  // Earlier offsets.
};

}  // namespace

std::unique_ptr<Method> make_disjunctive_search(const Problem& problem, const Interference& interference) {
  return std::make_unique<DisjunctiveSearch>(problem, interference);
}

}  // namespace hexfit::pack
