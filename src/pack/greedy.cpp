#include "pack/greedy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "pack/occupancy.h"
#include "pack/skyline.h"

namespace hexfit::pack {
namespace {

/// What makes an item urgent. Length is in sections, each weighted by how crowded it has proved.
enum class Urgency { kLength, kLengthAndRootSize, kArea, kStart, kSize };

struct Style {
  Urgency urgency;
  int passes;
  bool first_fit = false;    // Into any hole, where the skyline leaves holes behind.
  bool peaks_first = false;  // Sections start with weights that fall steeply with their load.
  bool blame_items = false;  // A failure promotes items at random, not sections.
};

constexpr std::array kStyles{
    Style{.urgency = Urgency::kLength, .passes = 2, .peaks_first = true},
    Style{.urgency = Urgency::kStart, .passes = 1},  // Optimal when sizes are equal.
    Style{.urgency = Urgency::kSize, .passes = 1, .first_fit = true},
    Style{.urgency = Urgency::kArea, .passes = 6, .blame_items = true},
    Style{.urgency = Urgency::kLength, .passes = 12},
    Style{.urgency = Urgency::kLengthAndRootSize, .passes = 12, .peaks_first = true, .blame_items = true},
    Style{.urgency = Urgency::kArea, .passes = 6, .first_fit = true, .blame_items = true},
    Style{.urgency = Urgency::kLength, .passes = 12, .blame_items = true},
};

// First fit sorts the placed neighbours of every item.
constexpr std::int64_t kPairsPerStep = 24;
constexpr std::int64_t kMostFirstFitPairs = 20'000'000;

std::size_t first_style(const Problem& problem, int seed) {
  constexpr std::array<std::size_t, 6> kOpenings{0, 1, 5, 3, 7, 4};  // None is first fit, which can be too dear.
  const auto same_size = [&](const Item& item) { return item.size == problem.items[0].size; };
  return seed == 0 && std::ranges::all_of(problem.items, same_size) ? 1 : kOpenings[seed % kOpenings.size()];
}

class Greedy final : public Method {
 public:
  Greedy(const Problem& problem, int seed)
      : problem_(problem), skyline_(problem), random_(seed), style_(first_style(problem, seed)) {}

  Outcome run(const Task& task) override {
    Outcome outcome;
    do {
      if (passes_ == style().passes) next_style();
      if (passes_++ == 0) reset_weights();
      const std::vector<int> order = by_urgency();
      Layout layout = style().first_fit ? first_fit(order) : skyline_.fill(order);
      outcome.steps += problem_.count() + (style().first_fit ? problem_.pairs / kPairsPerStep : 0);
      if (layout.height > task.target) blame(layout, task.target);
      if (layout.height < outcome.layout.height) outcome.layout = std::move(layout);
    } while (outcome.layout.height > task.target && outcome.steps < task.steps && !task.deadline.passed());
    return outcome;
  }

 private:
  [[nodiscard]] const Style& style() const { return kStyles[style_ % kStyles.size()]; }

  void next_style() {
    passes_ = 0;
    const bool dear = problem_.pairs > kMostFirstFitPairs || (!problem_.has_gaps && !problem_.has_pins &&
                                                              problem_.pairs > 4 * kPairsPerStep * problem_.count());
    do {
      ++style_;
    } while (style().first_fit && dear);
  }

  void reset_weights() {
    boost_.assign(problem_.count(), 1);
    weight_.assign(problem_.sections(), 1);
    if (style_ >= kStyles.size()) {  // A second lap must not repeat the first.
      for (float& boost : boost_) boost += static_cast<float>(random_.fraction() / 4);
    }
    if (!style().peaks_first) return;
    for (int section = 0; section < problem_.sections(); ++section) {
      double share = static_cast<double>(problem_.load[section]) / static_cast<double>(problem_.max_load);
      for (int squaring = 0; squaring < 4; ++squaring) share *= share;
      weight_[section] = share + 1e-9;
    }
  }

  [[nodiscard]] double urgency(const Item& item, double length) const {
    const auto size = static_cast<double>(item.size);
    switch (style().urgency) {
      case Urgency::kLength:
        return length;
      case Urgency::kLengthAndRootSize:
        return length * std::sqrt(size);
      case Urgency::kArea:
        return length * size;
      case Urgency::kStart:
        return -item.first;
      case Urgency::kSize:
        return size;
    }
    return 0;
  }

  [[nodiscard]] std::vector<int> by_urgency() const {
    std::vector<double> before(problem_.sections() + 1);
    std::partial_sum(weight_.begin(), weight_.end(), before.begin() + 1);
    std::vector<std::tuple<double, float, int>> keys;
    keys.reserve(problem_.count());
    for (int index = 0; index < problem_.count(); ++index) {
      const Item& item = problem_.items[index];
      if (item.pinned()) continue;
      const double boost = style().urgency == Urgency::kStart ? 1 : boost_[index];
      keys.emplace_back(-boost * urgency(item, before[item.last] - before[item.first]), -item.size, index);
    }
    std::ranges::sort(keys);
    std::vector<int> order(keys.size());
    std::ranges::transform(keys, order.begin(), [](const auto& key) { return std::get<int>(key); });
    return order;
  }

  [[nodiscard]] Layout first_fit(std::span<const int> order) const {
    Occupancy occupancy(problem_);
    occupancy.place_pins();
    std::vector<std::int64_t> offsets(problem_.count());
    std::ranges::transform(problem_.items, offsets.begin(), &Item::pin);
    for (const int item : order) {
      offsets[item] = occupancy.lowest_free(item, 0);
      occupancy.place(item, offsets[item]);
    }
    return make_layout(problem_, std::move(offsets));
  }

  void blame(const Layout& layout, std::int64_t target) {
    std::vector<int> over(problem_.sections() + 1);
    for (int index = 0; index < problem_.count(); ++index) {
      const Item& item = problem_.items[index];
      if (layout.offsets[index] + item.size <= target) continue;
      ++over[item.first];
      --over[item.last];
      if (style().blame_items) promote(index);
    }
    std::partial_sum(over.begin(), over.end(), over.begin());
    std::vector<int> failed_before(problem_.sections() + 1);
    for (int section = 0; section < problem_.sections(); ++section) {
      failed_before[section + 1] = failed_before[section] + (over[section] > 0 ? 1 : 0);
      if (over[section] > 0 && !style().blame_items) weight_[section] *= 3;
    }
    if (!style().blame_items) return;
    for (int index = 0; index < problem_.count(); ++index) {
      if (failed_before[problem_.items[index].last] > failed_before[problem_.items[index].first]) promote(index);
    }
  }

  void promote(int item) { boost_[item] *= static_cast<float>(1 + random_.fraction()); }

  const Problem& problem_;
  Skyline skyline_;
  Random random_;
  std::size_t style_;
  int passes_ = 0;              // In this style.
  std::vector<double> weight_;  // Of each section.
  std::vector<float> boost_;    // Of each item.
};

}  // namespace

std::unique_ptr<Method> make_greedy(const Problem& problem, int seed) {
  return std::make_unique<Greedy>(problem, seed);
}

}  // namespace hexfit::pack
