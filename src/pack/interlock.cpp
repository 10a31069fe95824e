#include "pack/interlock.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace hexfit::pack {
namespace {

constexpr std::int64_t kPairsInOneStep = 64;

/// The offset of `above` is at least that of `below` plus `distance`, which may be negative.
struct Rule {
  int below, above;
  std::int64_t distance;
};

class Interlock final : public Method {
 public:
  Interlock(const Problem& problem, const Contacts& contacts) : problem_(problem), contacts_(contacts) {}

  Outcome run(const Task& task) override {
    if (task.target != target_) aim_at(task.target);
    Outcome outcome;
    for (; possible_ && outcome.steps < task.steps && !task.deadline.passed(); ++outcome.steps) {
      if (!pushes_.empty()) {
        if (!push()) back_up();
        continue;
      }
      outcome.steps += problem_.pairs / kPairsInOneStep;
      const std::optional<Choice> choice = lowest_collision();
      if (!choice) {
        outcome.layout = make_layout(problem_, offsets_);
        break;
      }
      choices_.push_back(*choice);
      impose(choice->rule);
    }
    outcome.impossible = !possible_;
    return outcome;
  }

 private:
  struct Choice {
    Rule rule;
    std::optional<Rule> other;  // Until it has been tried.
    std::size_t trail_size;
  };
  struct Push {
    Rule rule;
    std::int64_t path;  // The sum of the distances from the newest rule to this one.
  };

  void aim_at(std::int64_t target) {
    target_ = target;
    possible_ = problem_.lower_bound <= target;
    offsets_.clear();
    for (const Item& item : problem_.items) offsets_.push_back(std::max<std::int64_t>(item.pin, 0));
    rules_.assign(problem_.count(), {});
    choices_.clear();
    pushes_.clear();
    trail_.clear();
  }

  [[nodiscard]] std::optional<Choice> lowest_collision() const {
    std::optional<Choice> choice;
    std::int64_t lowest = kSky;
    const auto consider = [&](const Piece& a, const Piece& b) {
      const std::int64_t bottom = std::max(offsets_[a.item] + a.bottom, offsets_[b.item] + b.bottom);
      const std::int64_t a_top = offsets_[a.item] + a.top;
      const std::int64_t b_top = offsets_[b.item] + b.top;
      if (!a.meets(b) || bottom >= std::min({a_top, b_top, lowest})) return;
      lowest = bottom;
      choice = {{a.item, b.item, a.top - b.bottom}, Rule{b.item, a.item, b.top - a.bottom}, trail_.size()};
      if (b_top < a_top) std::swap(choice->rule, *choice->other);
    };
    for (const Piece& piece : problem_.pieces) {
      for (const int other : contacts_.neighbours[piece.item]) {
        if (other < piece.item) continue;
        for (const Piece& others : problem_.pieces_of(other)) consider(piece, others);
      }
    }
    return choice;
  }

  void impose(const Rule& rule) {
    rules_[rule.below].push_back(rule);
    pushes_.assign({{rule, rule.distance}});
  }

  bool push() {
    const auto [rule, path] = pushes_.back();
    pushes_.pop_back();
    const Item& item = problem_.items[rule.above];
    const std::int64_t least = offsets_[rule.below] + rule.distance;
    if (least <= offsets_[rule.above]) return true;
    const bool above_itself = rule.above == choices_.back().rule.below && path > 0;
    const std::int64_t offset = align_up(least, item.alignment);
    if (above_itself || item.pinned() || offset > target_ - item.size) return false;
    trail_.emplace_back(rule.above, std::exchange(offsets_[rule.above], offset));
    for (const Rule& next : rules_[rule.above]) pushes_.push_back({next, path + next.distance});
    return true;
  }

  void back_up() {
    for (; !choices_.empty(); choices_.pop_back()) {
      Choice& choice = choices_.back();
      for (; trail_.size() > choice.trail_size; trail_.pop_back()) offsets_[trail_.back().first] = trail_.back().second;
      rules_[choice.rule.below].pop_back();
      if (!choice.other) continue;
      choice.rule = *std::exchange(choice.other, std::nullopt);
      impose(choice.rule);
      return;
    }
    possible_ = false;
  }

  const Problem& problem_;
  const Contacts& contacts_;
  std::int64_t target_ = -1;
  bool possible_ = true;
  std::vector<std::int64_t> offsets_;
  std::vector<std::vector<Rule>> rules_;  // By the item below.
  std::vector<Choice> choices_;
  std::vector<Push> pushes_;
  std::vector<std::pair<int, std::int64_t>> trail_;  // Earlier offsets.
};

}  // namespace

std::unique_ptr<Method> make_interlock(const Problem& problem, const Contacts& contacts) {
  return std::make_unique<Interlock>(problem, contacts);
}

}  // namespace hexfit::pack
