#include "planner/residency/relaxation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/ranges.h"

namespace hexfit::placing {
namespace {

constexpr std::int64_t kFirstRows = 64;
constexpr std::int64_t kGrowth = 3;
/// The solver's time grows with the square of the rows, while windows of this many lose next to nothing.
constexpr std::int64_t kWindowRows = 64;
/// Setting up a window takes a pass over the whole cover, so there are only so many in a round.
constexpr std::int64_t kMostWindows = 32;

Limits limits_for(const Cover& cover) {
  return {.iterations = static_cast<int>(1000 + 4 * (cover.excess.size() + cover.choices.size()))};
}

/// The problem of `rows` alone, in which a choice is credited with the price of what it frees in the other rows.
Part priced_part(const Cover& cover, std::span<const std::int32_t> rows, const std::vector<double>& other_prices) {
  Part part{.rows = {rows.begin(), rows.end()}};
  std::vector<std::int32_t> rows_before(cover.excess.size() + 1);
  for (const std::int32_t row : rows) {
    part.cover.excess.push_back(cover.excess[row]);
    rows_before[row + 1] = 1;
  }
  std::partial_sum(rows_before.begin(), rows_before.end(), rows_before.begin());
  part.cover.stores = cover.stores;
  const std::vector<double> costs = reduced_costs(cover, other_prices);
  for (std::int32_t id = 0; id < std::ssize(costs); ++id) {
    Choice choice = cover.choices[id];
    choice.cost = std::llround(std::max(costs[id], -1e15));
    if (choice.cost < 0 && choice.store != kNoStore) {
      part.cover.stores[choice.store] = std::max<std::int64_t>(0, part.cover.stores[choice.store] + choice.cost);
    }
    choice.cost = std::max<std::int64_t>(choice.cost, 0);
    choice.begin = rows_before[choice.begin];
    choice.end = rows_before[choice.end];
    if (choice.begin == choice.end) continue;
    part.cover.choices.push_back(choice);
    part.source.push_back(id);
  }
  return reduce(part);
}

/// For each row, its excess minus what the shares free.
std::vector<double> shortfalls(const Cover& cover, const std::vector<double>& shares) {
  std::vector<double> missing(cover.excess.size() + 1);
  for (std::size_t id = 0; id < shares.size(); ++id) {
    const Choice& choice = cover.choices[id];
    missing[choice.begin] -= shares[id] * choice.size;
    missing[choice.end] += shares[id] * choice.size;
  }
  std::partial_sum(missing.begin(), missing.end(), missing.begin());
  missing.pop_back();
  for (std::size_t row = 0; row < missing.size(); ++row) missing[row] += cover.excess[row];
  return missing;
}

}  // namespace

std::vector<double> reduced_costs(const Cover& cover, const std::vector<double>& prices) {
  std::vector<double> sums(prices.size() + 1);
  std::partial_sum(prices.begin(), prices.end(), sums.begin() + 1);
  return mapped(cover.choices,
                [&](const Choice& one) { return one.cost - one.size * (sums[one.end] - sums[one.begin]); });
}

std::int64_t lagrangian_bound(const Cover& cover, const std::vector<double>& prices) {
  // Weak duality: for any prices of at least 0, prices times excess plus the negative reduced costs is a lower bound.
  double priced_excess = 0;
  for (std::size_t row = 0; row < prices.size(); ++row) priced_excess += prices[row] * cover.excess[row];
  double bound = priced_excess;
  std::vector<double> stores(cover.stores.begin(), cover.stores.end());
  const std::vector<double> costs = reduced_costs(cover, prices);
  for (std::size_t id = 0; id < costs.size(); ++id) {
    const std::int32_t store = cover.choices[id].store;
    (store == kNoStore ? bound : stores[store]) += std::min(0.0, costs[id]);
  }
  for (const double store : stores) bound += std::min(0.0, store);
  const double rounding = 0.01 + 1e-10 * priced_excess;
  return static_cast<std::int64_t>(std::max(0.0, std::ceil(bound - rounding)));
}

Relaxation::Relaxation(const Cover& cover, std::size_t whole_choices)
    : cover_(cover),
      solution_{std::vector<double>(cover.choices.size()), std::vector<double>(cover.excess.size())},
      stride_(ceil_div(std::ssize(cover.excess), kFirstRows)),
      whole_(cover.choices.size() <= whole_choices) {}

bool Relaxation::refine(Solver& solver) {
  if (finished_) return false;
  if (whole_) {
    solution_ = solve_linear(cover_, limits_for(cover_), solver);
    finished_ = true;
    return true;
  }
  if (!choose_rows()) return false;
  std::ranges::fill(solution_.shares, 0);
  const std::size_t windows = std::min(kMostWindows, ceil_div(std::ssize(rows_), kWindowRows));
  for (std::size_t i = 0; i < windows; ++i) {
    const std::size_t begin = rows_.size() * i / windows;
    reprice(std::span(rows_).subspan(begin, rows_.size() * (i + 1) / windows - begin), solver);
  }
  stride_ = ceil_div(stride_, kGrowth);
  return true;
}

bool Relaxation::choose_rows() {
  const std::vector<double> missing = shortfalls(cover_, solution_.shares);
  std::erase_if(rows_, [&](std::int32_t row) { return solution_.prices[row] <= 0 && missing[row] < -1; });
  const std::size_t kept = rows_.size();
  for (auto begin = missing.begin(); begin != missing.end();) {
    const auto end = begin + std::min<std::int64_t>(stride_, missing.end() - begin);
    const auto worst = std::max_element(begin, end);
    if (*worst > 1) rows_.push_back(worst - missing.begin());
    begin = end;
  }
  sort_unique(rows_);
  finished_ = rows_.size() == kept;
  return !finished_;
}

/// Finds the best prices for `rows`, given those of the others. That cannot lower the bound.
void Relaxation::reprice(std::span<const std::int32_t> rows, Solver& solver) {
  for (const std::int32_t row : rows) solution_.prices[row] = 0;
  const Part part = priced_part(cover_, rows, solution_.prices);
  if (part.source.empty()) return;
  const Fractional own = solve_linear(part.cover, limits_for(part.cover), solver);
  for (std::size_t row = 0; row < part.rows.size(); ++row) solution_.prices[part.rows[row]] = own.prices[row];
  for (std::size_t id = 0; id < own.shares.size(); ++id) {
    double& share = solution_.shares[part.source[id]];
    share = std::max(share, own.shares[id]);
  }
}

}  // namespace hexfit::placing
