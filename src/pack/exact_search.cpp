// The exact search: which item to stack next, and when to start again. `PartialPacking` propagates and learns.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "pack/method.h"
#include "pack/partial_packing.h"

namespace hexfit::pack {
namespace {

constexpr std::int64_t kWorkPerStep = 256;
constexpr std::int64_t kFailuresPerRun = 100;
constexpr std::int64_t kFailuresPerGuidedRun = 300;
// In a long problem most of the stack is far from the trouble, so a restart takes back only some of it.
constexpr int kLongProblem = 1000;  // Items.
constexpr std::int64_t kPlacementsPerRun = 200;
constexpr double kDecay = 0.95;  // Of a failure's weight, with each later one.

/// 1, 1, 2, 1, 1, 2, 4, ...: restarts of these lengths are within a logarithm of the best fixed length.
std::int64_t luby(std::uint64_t run) {
  while (!std::has_single_bit(run + 1)) run -= std::bit_floor(run) - 1;
  return static_cast<std::int64_t>(run + 1) / 2;
}

/// The sections, in order of how often and how lately they have failed.
class Activity {
 public:
  explicit Activity(const Problem& problem) : activity_(problem.sections()), order_(problem.sections()) {
    for (int section = 0; section < problem.sections(); ++section) {
      activity_[section] = 1e-3 * static_cast<double>(problem.load[section]) / static_cast<double>(problem.max_load);
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater{}, [&](int section) { return activity_[section]; });
  }

  void add_failure(int section) {
    activity_[section] += weight_;
    auto place = std::ranges::find(order_, section);
    for (; place != order_.begin() && activity_[place[-1]] < activity_[section]; --place) *place = place[-1];
    *place = section;
    weight_ /= kDecay;
    if (weight_ < 1e50) return;
    for (double& activity : activity_) activity = activity < 1e-100 ? 0 : activity / weight_;
    weight_ = 1;
  }

  [[nodiscard]] int most_active(int first, int last) const {
    return static_cast<int>(std::max_element(activity_.begin() + first, activity_.begin() + last) - activity_.begin());
  }
  [[nodiscard]] int ranked(int rank) const { return order_[rank]; }

 private:
  std::vector<double> activity_;
  std::vector<int> order_;
  double weight_ = 1;
};

class ExactSearch final : public Method {
 public:
  ExactSearch(const Problem& problem, const Interference& interference, int seed, bool guided)
      : problem_(problem),
        interference_(interference),
        packing_(problem, interference),
        activity_(problem),
        random_(seed),
        precedence_((seed + 2) % 3),
        guided_(guided) {
    for (const Item& item : problem.items) {
      crowding_.push_back(*std::max_element(problem.load.begin() + item.first, problem.load.begin() + item.last));
    }
  }

  Outcome run(const Goal& goal) override {
    const std::int64_t start = work();
    // A jump back in a long problem undoes much that was sound; where it lay before is the best guess.
    guide_ = is_long() ? packing_.offsets().data() : nullptr;
    if (guided_ && !goal.best.of_item.empty()) guide_ = goal.best.of_item.data();
    if (goal.target != target_) {
      target_ = goal.target;
      possible_ = packing_.aim_at(target_);
      runs_ = 0;
      begin_run();
    }
    for (int turn = 1; possible_ && !packing_.finished() && (work() - start) / kWorkPerStep < goal.steps; ++turn) {
      if (turn % 256 == 0 && goal.deadline.passed()) break;
      if (!packing_.advance(choose())) recover();
    }
    Outcome outcome{.impossible = !possible_ && !problem_.has_overhangs, .steps = (work() - start) / kWorkPerStep};
    if (possible_ && packing_.finished()) outcome.packing = make_offsets(problem_, packing_.offsets());
    return outcome;
  }

 private:
  [[nodiscard]] std::int64_t work() const { return work_ + packing_.work(); }

  [[nodiscard]] bool is_long() const { return problem_.count() > kLongProblem; }

  void recover() {
    failed_sections_.clear();
    possible_ = packing_.back_up(failed_sections_);
    for (const int section : failed_sections_) activity_.add_failure(section);
    finished_ranks_ = 0;
    failures_left_ -= std::ssize(failed_sections_);
    if (possible_ && failures_left_ <= 0) begin_run();
  }

  void begin_run() {
    const std::int64_t length = luby(++runs_);
    packing_.take_back(is_long() ? kPlacementsPerRun * length : problem_.count());
    finished_ranks_ = 0;
    failures_left_ = (guided_ ? kFailuresPerGuidedRun : kFailuresPerRun) * length;
    precedence_ = (precedence_ + 1) % std::ssize(ranks_);
    if (!is_long() || ranks_[precedence_].empty()) rank_items();
  }

  // By length, area and the crowding of the fullest section, in one of three orders of precedence.
  void rank_items() {
    std::vector<std::pair<std::array<double, 4>, int>> keys;
    keys.reserve(problem_.count());
    for (int index = 0; index < problem_.count(); ++index) {
      const Item& item = problem_.items[index];
      const double length = item.last - item.first;
      const double area = length * static_cast<double>(item.size);
      const auto crowding = static_cast<double>(crowding_[index]);
      const double tie_break = random_.fraction();
      if (precedence_ == 0) keys.push_back({{length, area, crowding, tie_break}, index});
      if (precedence_ == 1) keys.push_back({{crowding, area, length, tie_break}, index});
      if (precedence_ == 2) keys.push_back({{crowding, length, area, tie_break}, index});
    }
    std::ranges::sort(keys, std::greater{});
    ranks_[precedence_].resize(problem_.count());
    for (int rank = 0; rank < problem_.count(); ++rank) ranks_[precedence_][keys[rank].second] = rank;
    work_ += 32 * std::int64_t{problem_.count()};
  }

  // Among items at one level, the least goes first. Those that only need lifting cost no decision.
  [[nodiscard]] int preference(int item) const {
    if (packing_.waiting(item)) return -1;
    if (problem_.items[item].pinned()) return 0;
    const bool as_before = guide_ && static_cast<std::uint64_t>(guide_[item]) == packing_.level(item);
    return 1 + ranks_[precedence_][item] + (as_before ? 0 : problem_.count());
  }

  [[nodiscard]] int first_in(int section) {
    const auto members = interference_.members[section];
    work_ += std::ssize(members);
    std::uint64_t lowest = UINT64_MAX;
    for (const int item : members) lowest = std::min(lowest, packing_.level(item));
    std::pair best{INT32_MAX, 0};
    for (const int item : members) {
      if (packing_.level(item) == lowest) best = std::min(best, {preference(item), item});
    }
    return best.second;
  }

  // Starts in the section that fails most, and goes downhill to an item that no neighbour must precede.
  int choose() {
    while (packing_.finished(activity_.ranked(finished_ranks_))) ++finished_ranks_, ++work_;
    int item = first_in(activity_.ranked(finished_ranks_));
    while (true) {
      int lowest = item;
      std::uint64_t level = packing_.level(item);
      work_ += std::ssize(interference_.neighbours[item]);
      for (const int other : interference_.neighbours[item]) {
        lowest = packing_.level(other) < level ? other : lowest;
        level = std::min(level, packing_.level(other));
      }
      if (lowest == item) return item;
      const Piece& piece = problem_.pieces_of(lowest).front();
      item = first_in(activity_.most_active(piece.first, piece.last));
    }
  }

  const Problem& problem_;
  const Interference& interference_;
  PartialPacking packing_;
  Activity activity_;
  Random random_;
  int precedence_;
  bool guided_;
  const std::int64_t* guide_ = nullptr;
  std::vector<std::int64_t> crowding_;
  std::array<std::vector<int>, 3> ranks_;  // Of each item, by precedence.
  std::vector<int> failed_sections_;
  std::int64_t target_ = -1;
  bool possible_ = true;
  int finished_ranks_ = 0;  // So many of the most active sections have nothing left to place.
  std::uint64_t runs_ = 0;
  std::int64_t failures_left_ = 0;  // In this run.
  std::int64_t work_ = 0;
};

}  // namespace

std::unique_ptr<Method> make_exact_search(const Problem& problem, const Interference& interference, int seed,
                                          bool guided) {
  return std::make_unique<ExactSearch>(problem, interference, seed, guided);
}

}  // namespace hexfit::pack
