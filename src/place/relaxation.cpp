#include "place/relaxation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hexfit::placing {
namespace {

constexpr std::size_t kSampledRows = 64;

Limits limits_for(const Cover& cover) {
  return {.iterations = static_cast<int>(1000 + 4 * (cover.excess.size() + cover.choices.size()))};
}

/// The problem of `rows` alone, in which a choice is credited with the price of what it frees in the other rows.
Part priced_part(const Cover& cover, const std::vector<std::int32_t>& rows, const std::vector<double>& other_prices) {
  Part part{.rows = rows};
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

/// Finds the best prices for `rows`, given those of the others.
void reprice(const Cover& cover, const std::vector<std::int32_t>& rows, Solver& solver, Fractional& whole) {
  for (const std::int32_t row : rows) whole.prices[row] = 0;
  const Part part = priced_part(cover, rows, whole.prices);
  if (part.source.empty()) return;
  const Fractional own = solve_linear(part.cover, limits_for(part.cover), solver);
  for (std::size_t row = 0; row < part.rows.size(); ++row) whole.prices[part.rows[row]] = own.prices[row];
  for (std::size_t id = 0; id < own.shares.size(); ++id) {
    whole.shares[part.source[id]] = std::max(whole.shares[part.source[id]], own.shares[id]);
  }
}

/// The fullest row of each of a few equal stretches: these decide the fate of the long gaps, which no window sees
/// whole.
std::vector<std::int32_t> fullest_rows(const Cover& cover) {
  std::vector<std::int32_t> rows;
  const auto stride = ceil_div(std::ssize(cover.excess), kSampledRows);
  for (std::int64_t begin = 0; begin < std::ssize(cover.excess); begin += stride) {
    const auto end = cover.excess.begin() + std::min<std::int64_t>(begin + stride, std::ssize(cover.excess));
    rows.push_back(std::max_element(cover.excess.begin() + begin, end) - cover.excess.begin());
  }
  return rows;
}

}  // namespace

std::vector<double> reduced_costs(const Cover& cover, const std::vector<double>& prices) {
  std::vector<double> sums(prices.size() + 1);
  std::partial_sum(prices.begin(), prices.end(), sums.begin() + 1);
  std::vector<double> costs;
  costs.reserve(cover.choices.size());
  for (const Choice& choice : cover.choices) {
    costs.push_back(choice.cost - choice.size * (sums[choice.end] - sums[choice.begin]));
  }
  return costs;
}

std::int64_t bound_from(const Cover& cover, const std::vector<double>& prices) {
  // Sell the excess at these prices, and buy back every eviction that makes a profit.
  double sold = 0;
  for (std::size_t row = 0; row < prices.size(); ++row) sold += prices[row] * cover.excess[row];
  double bound = sold;
  std::vector<double> stores(cover.stores.begin(), cover.stores.end());
  const std::vector<double> costs = reduced_costs(cover, prices);
  for (std::size_t id = 0; id < costs.size(); ++id) {
    const std::int32_t store = cover.choices[id].store;
    (store == kNoStore ? bound : stores[store]) += std::min(0.0, costs[id]);
  }
  for (const double store : stores) bound += std::min(0.0, store);
  const double rounding = 0.01 + 1e-10 * sold;
  return static_cast<std::int64_t>(std::max(0.0, std::ceil(bound - rounding)));
}

Fractional relax(const Cover& cover, std::size_t most_choices, Solver& solver) {
  if (cover.choices.size() <= most_choices) return solve_linear(cover, limits_for(cover), solver);
  Fractional whole{std::vector<double>(cover.choices.size()), std::vector<double>(cover.excess.size())};
  reprice(cover, fullest_rows(cover), solver, whole);
  std::ranges::fill(whole.shares, 0);
  std::int32_t begin = 0;
  for (std::size_t next = most_choices; begin < std::ssize(cover.excess); next += most_choices) {
    const std::int32_t end = next < cover.choices.size() ? cover.choices[next].begin : std::ssize(cover.excess);
    std::vector<std::int32_t> rows(end - begin);
    std::iota(rows.begin(), rows.end(), begin);
    reprice(cover, rows, solver, whole);
    begin = end;
  }
  return whole;
}

}  // namespace hexfit::placing
