#include "place/windows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "place/relaxation.h"

namespace hexfit::placing {
namespace {

/// A window draws its choices from this many times as many.
constexpr std::size_t kPool = 2;

/// What evicting each choice costs at these prices, with its store unless another eviction has paid for that.
std::vector<double> marginal_costs(const Cover& cover, const Evicted& evicted, const std::vector<double>& prices) {
  std::vector<double> costs = reduced_costs(cover, prices);
  const std::vector<std::int32_t> users = store_users(cover, evicted);
  for (std::size_t id = 0; id < costs.size(); ++id) {
    const std::int32_t store = cover.choices[id].store;
    if (store != kNoStore && users[store] == evicted[id]) costs[id] += cover.stores[store];
  }
  return costs;
}

}  // namespace

std::vector<Window> make_windows(const Cover& cover, const Evicted& evicted, const std::vector<double>& prices,
                                 std::size_t size) {
  const std::vector<double> costs = marginal_costs(cover, evicted, prices);
  const std::vector<std::int64_t> room = room_left(cover, evicted);
  const auto regret = [&](std::int32_t id) { return evicted[id] ? costs[id] : -costs[id]; };
  const auto doubt = [&](std::int32_t id) { return std::pair(regret(id), -id); };

  std::vector<Window> windows;
  std::vector<std::int32_t> pool;
  const auto choices = static_cast<std::int32_t>(cover.choices.size());
  for (std::int32_t next = 0, row = 0; next < choices;) {
    std::erase_if(pool, [&](std::int32_t id) { return cover.choices[id].end <= row; });
    Window window;
    const std::int32_t stop = std::min<std::int64_t>(choices, next + kPool * size);
    for (; next < stop; ++next) {
      pool.push_back(next);
      window.loss += std::max(0.0, regret(next));
    }
    for (; row < (next < choices ? cover.choices[next].begin : std::ssize(room)); ++row) {
      window.loss += prices[row] * room[row];
    }
    // Many choices tie at no regret: take as many evicted as kept ones, since an improvement needs both.
    std::vector<std::int32_t> ranked = pool;
    std::ranges::sort(ranked, std::greater{}, doubt);
    std::array<std::size_t, 2> count{};
    std::vector<std::pair<std::size_t, std::int32_t>> turns;
    turns.reserve(ranked.size());
    for (const std::int32_t id : ranked) turns.emplace_back(count[evicted[id]]++, id);
    std::ranges::sort(turns);
    for (std::size_t i = 0; i < std::min(size, turns.size()); ++i) window.choices.push_back(turns[i].second);
    windows.push_back(std::move(window));
  }
  return windows;
}

Evicted solve_window(const Cover& cover, const Evicted& evicted, const Window& window, const Limits& limits,
                     Solver& solver) {
  Evicted fixed = evicted;
  for (const std::int32_t id : window.choices) fixed[id] = 0;
  const Part part = remainder(cover, fixed, window.choices);
  if (!part.source.empty()) {
    part.copy_back(solve_integer(part.cover, part.restrict(evicted), limits, solver).evicted, fixed);
  }
  return fixed;
}

}  // namespace hexfit::placing
