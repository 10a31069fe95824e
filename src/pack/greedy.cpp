// Greedy passes that learn from each other: what stuck out of one pass goes earlier in the next.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "pack/method.h"
#include "pack/placed_pieces.h"
#include "pack/skyline.h"

namespace hexfit::pack {
namespace {

// What makes an item urgent. Length is in sections, each weighted by how crowded it has proved.
double by_length(const Item&, double length) { return length; }
double by_length_and_root_size(const Item& item, double length) { return length * std::sqrt(item.size); }
double by_area(const Item& item, double length) { return length * static_cast<double>(item.size); }
double by_start(const Item& item, double) { return -item.first; }
double by_size(const Item& item, double) { return static_cast<double>(item.size); }

struct Heuristic {
  double (*urgency)(const Item& item, double length);
  int passes;
  bool first_fit = false;    // Into any hole, where the skyline leaves holes behind.
  bool peaks_first = false;  // Sections start with weights that fall steeply with their load.
  bool blame_items = false;  // A failure promotes items at random, not sections.
};

constexpr std::array kHeuristics{
    Heuristic{.urgency = by_length, .passes = 2, .peaks_first = true},
    Heuristic{.urgency = by_start, .passes = 1},  // Optimal when sizes are equal.
    Heuristic{.urgency = by_size, .passes = 1, .first_fit = true},
    Heuristic{.urgency = by_area, .passes = 6, .blame_items = true},
    Heuristic{.urgency = by_length, .passes = 12},
    Heuristic{.urgency = by_length_and_root_size, .passes = 12, .peaks_first = true, .blame_items = true},
    Heuristic{.urgency = by_area, .passes = 6, .first_fit = true, .blame_items = true},
    Heuristic{.urgency = by_length, .passes = 12, .blame_items = true},
};

// First fit sorts the placed neighbours of every item.
constexpr std::int64_t kPairsPerStep = 24;
constexpr std::int64_t kMostFirstFitPairs = 20'000'000;

std::size_t first_heuristic(const Problem& problem, int seed) {
  constexpr std::array<std::size_t, 6> kOpenings{0, 1, 5, 3, 7, 4};  // None is first fit, which can be too dear.
  const auto same_size = [&](const Item& item) { return item.size == problem.items[0].size; };
  return seed == 0 && std::ranges::all_of(problem.items, same_size) ? 1 : kOpenings[seed % kOpenings.size()];
}

class Greedy final : public Method {
 public:
  Greedy(const Problem& problem, int seed)
      : problem_(problem), skyline_(problem), random_(seed), heuristic_(first_heuristic(problem, seed)) {}

  Outcome run(const Goal& goal) override {
    Outcome outcome;
    do {
      if (passes_ == heuristic().passes) next_heuristic();
      if (passes_++ == 0) reset_weights();
      const std::vector<int> order = by_urgency();
      Offsets packing = heuristic().first_fit ? first_fit(order) : skyline_.fill(order);
      outcome.steps += problem_.count() + (heuristic().first_fit ? problem_.pairs / kPairsPerStep : 0);
      if (packing.height > goal.target) blame(packing, goal.target);
      if (packing.height < outcome.packing.height) outcome.packing = std::move(packing);
    } while (outcome.packing.height > goal.target && outcome.steps < goal.steps && !goal.deadline.passed());
    return outcome;
  }

 private:
  [[nodiscard]] const Heuristic& heuristic() const { return kHeuristics[heuristic_ % kHeuristics.size()]; }

  void next_heuristic() {
    passes_ = 0;
    const bool dear = problem_.pairs > kMostFirstFitPairs || (!problem_.has_gaps && !problem_.has_pins &&
                                                              problem_.pairs > 4 * kPairsPerStep * problem_.count());
    do {
      ++heuristic_;
    } while (heuristic().first_fit && dear);
  }

  void reset_weights() {
    boost_.assign(problem_.count(), 1);
    weight_.assign(problem_.sections(), 1);
    if (heuristic_ >= kHeuristics.size()) {  // A second lap must not repeat the first.
      for (float& boost : boost_) boost += static_cast<float>(random_.fraction() / 4);
    }
    if (!heuristic().peaks_first) return;
    for (int section = 0; section < problem_.sections(); ++section) {
      double share = static_cast<double>(problem_.load[section]) / static_cast<double>(problem_.max_load);
      for (int squaring = 0; squaring < 4; ++squaring) share *= share;
      weight_[section] = share + 1e-9;
    }
  }

  [[nodiscard]] std::vector<int> by_urgency() const {
    std::vector<double> before(problem_.sections() + 1);
    std::partial_sum(weight_.begin(), weight_.end(), before.begin() + 1);
    std::vector<std::tuple<double, float, int>> keys;
    keys.reserve(problem_.count());
    for (int index = 0; index < problem_.count(); ++index) {
      const Item& item = problem_.items[index];
      if (item.pinned()) continue;
      const double boost = heuristic().urgency == by_start ? 1 : boost_[index];
      keys.emplace_back(-boost * heuristic().urgency(item, before[item.last] - before[item.first]), -item.size, index);
    }
    std::ranges::sort(keys);
    std::vector<int> order(keys.size());
    std::ranges::transform(keys, order.begin(), [](const auto& key) { return std::get<int>(key); });
    return order;
  }

  [[nodiscard]] Offsets first_fit(std::span<const int> order) const {
    PlacedPieces placed(problem_);
    placed.place_pins();
    std::vector<std::int64_t> offsets(problem_.count());
    std::ranges::transform(problem_.items, offsets.begin(), &Item::pin);
    for (const int item : order) {
      offsets[item] = placed.lowest_free(item, 0);
      placed.place(item, offsets[item]);
    }
    return make_offsets(problem_, std::move(offsets));
  }

  void blame(const Offsets& packing, std::int64_t target) {
    std::vector<int> over(problem_.sections() + 1);
    for (int index = 0; index < problem_.count(); ++index) {
      const Item& item = problem_.items[index];
      if (packing.of_item[index] + item.size <= target) continue;
      ++over[item.first];
      --over[item.last];
      if (heuristic().blame_items) promote(index);
    }
    std::partial_sum(over.begin(), over.end(), over.begin());
    std::vector<int> failed_before(problem_.sections() + 1);
    for (int section = 0; section < problem_.sections(); ++section) {
      failed_before[section + 1] = failed_before[section] + (over[section] > 0 ? 1 : 0);
      if (over[section] > 0 && !heuristic().blame_items) weight_[section] *= 3;
    }
    if (!heuristic().blame_items) return;
    for (int index = 0; index < problem_.count(); ++index) {
      if (failed_before[problem_.items[index].last] > failed_before[problem_.items[index].first]) promote(index);
    }
  }

  void promote(int item) { boost_[item] *= static_cast<float>(1 + random_.fraction()); }

  const Problem& problem_;
  Skyline skyline_;
  Random random_;
  std::size_t heuristic_;
  int passes_ = 0;              // In this heuristic.
  std::vector<double> weight_;  // Of each section.
  std::vector<float> boost_;    // Of each item.
};

}  // namespace

std::unique_ptr<Method> make_greedy(const Problem& problem, int seed) {
  return std::make_unique<Greedy>(problem, seed);
}

}  // namespace hexfit::pack
