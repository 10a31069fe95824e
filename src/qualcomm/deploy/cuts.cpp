#include "qualcomm/deploy/cuts.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/dims.h"
#include "base/interrupt.h"

namespace hexfit {
namespace {

constexpr std::int64_t kMostPlaces = 1024;  // The searches are quadratic in them.
constexpr double kSlack = 1.15;             // The imbalance that a cheaper cut may buy.
constexpr double kNever = std::numeric_limits<double>::infinity();

/// Both ends, and the cheapest cut of each run of steps.
std::vector<int> places_of(const StepChain& chain) {
  const int count = static_cast<int>(chain.steps.size());
  const int run = static_cast<int>(std::max<std::int64_t>(1, ceil_div(count, kMostPlaces)));
  std::vector<int> places{0};
  for (int start = 1; start < count; start += run) {
    int best = -1;
    for (int at = start; at < std::min(count, start + run); ++at) {
      if (chain.steps[at].cuttable && (best < 0 || chain.steps[at].cost < chain.steps[best].cost)) best = at;
    }
    if (best >= 0) places.push_back(best);
  }
  places.push_back(count);
  return places;
}

/// `[a][n]` is the part from place `a` to place `a + n + 1`.
using PartTable = std::vector<std::vector<ChainPart>>;

PartTable all_parts(const StepChain& chain) {
  const std::vector<int> places = places_of(chain);
  const auto crossing = [&](int at) { return at < std::ssize(chain.steps) ? chain.steps[at].crossing_bytes : 0; };
  PartTable table(places.size() - 1);
  std::vector<int> counted_from(chain.items.size(), -1);
  for (int a = 0; a < std::ssize(table); ++a) {
    throw_if_interrupted();
    ChainPart part{.first = places[a], .last = places[a], .bytes = crossing(places[a])};
    for (int b = a + 1; b < std::ssize(places); ++b) {
      for (; part.last < places[b]; ++part.last) {
        for (const int item : chain.steps[part.last].items) {
          if (std::exchange(counted_from[item], a) == a) continue;
          part.bytes += chain.items[item].bytes;
          if (chain.items[item].weight) part.weight_bytes += chain.items[item].bytes;
        }
      }
      table[a].push_back(part);
      table[a].back().bytes += crossing(part.last);
    }
  }
  return table;
}

/// A byte for each step, so that a model without weights is balanced too.
double load_of(const ChainPart& part) { return static_cast<double>(part.weight_bytes + part.last - part.first); }

using Score = std::pair<double, double>;

/// The division into `count` parts with the least score. `extend` scores a division with one part more, or gives
/// kNever first.
template <typename Extend>
std::vector<ChainPart> best_division(const PartTable& table, int count, const Extend& extend) {
  const std::size_t ends = table.size() + 1;
  std::vector<std::vector<int>> starts(count, std::vector<int>(ends));
  std::vector<Score> scores(ends, {kNever, 0});
  scores[0] = {0, 0};
  for (std::vector<int>& start : starts) {
    throw_if_interrupted();
    std::vector<Score> next(ends, {kNever, 0});
    for (int a = 0; a < std::ssize(table); ++a) {
      if (scores[a].first == kNever) continue;
      for (int b = a + 1; b < static_cast<int>(ends); ++b) {
        const Score score = extend(scores[a], table[a][b - a - 1]);
        if (score >= next[b]) continue;
        next[b] = score;
        start[b] = a;
      }
    }
    scores = std::move(next);
  }
  if (scores.back().first == kNever) return {};
  std::vector<ChainPart> parts(count);
  for (int b = static_cast<int>(table.size()); count-- > 0;) {
    const int a = starts[count][b];
    parts[count] = table[a][b - a - 1];
    b = a;
  }
  return parts;
}

}  // namespace

std::optional<int> fewest_parts(const StepChain& chain, std::int64_t max_bytes) {
  const PartTable table = all_parts(chain);
  const int none = static_cast<int>(table.size()) + 1;
  std::vector<int> fewest(table.size() + 1, none);
  fewest[0] = 0;
  for (std::size_t a = 0; a < table.size(); ++a) {
    for (std::size_t n = 0; n < table[a].size(); ++n) {
      if (table[a][n].bytes <= max_bytes) fewest[a + n + 1] = std::min(fewest[a + n + 1], fewest[a] + 1);
    }
  }
  return fewest.back() == none ? std::nullopt : std::optional(fewest.back());
}

std::vector<ChainPart> balanced_parts(const StepChain& chain, int parts, std::int64_t max_bytes) {
  const PartTable table = all_parts(chain);
  if (parts > std::ssize(table)) return {};
  std::vector<ChainPart> even = best_division(table, parts, [&](const Score& score, const ChainPart& part) {
    return Score{part.bytes > max_bytes ? kNever : std::max(score.first, load_of(part)), 0};
  });
  if (even.size() < 2) return even;
  double heaviest = 0;
  for (const ChainPart& part : even) heaviest = std::max(heaviest, load_of(part));
  const double mean = load_of(table[0].back()) / parts;
  // Without a floor, the cheap cuts at a model's two ends would give parts that hold next to nothing.
  for (const double floor : {mean / 2, mean / 8, 1 + mean / 1024, 0.0}) {
    std::vector<ChainPart> cheap = best_division(table, parts, [&](const Score& score, const ChainPart& part) {
      const double load = load_of(part);
      if (part.bytes > max_bytes || load > heaviest * kSlack || load < floor) return Score{kNever, 0};
      return Score{score.first + chain.steps[part.first].cost, score.second + load * load};
    });
    if (!cheap.empty()) return cheap;
  }
  return even;
}

}  // namespace hexfit
