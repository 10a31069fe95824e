#include "planner/residency/windows.h"

#include <algorithm>

#include "planner/residency/relaxation.h"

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

/// The choices `[begin, end)`, with the earlier ones that reach `row`.
struct Pool {
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::int32_t row = 0;
  double loss = 0;
};

/// Many choices tie at no regret: take as many evicted as kept ones, since an improvement needs both.
std::vector<std::int32_t> most_doubtful(const Cover& cover, const Evicted& evicted, const std::vector<double>& regrets,
                                        const Pool& pool, std::size_t size) {
  std::vector<std::int32_t> ranked;
  for (std::int32_t id = 0; id < pool.end; ++id) {
    if (id >= pool.begin || cover.choices[id].end > pool.row) ranked.push_back(id);
  }
  std::ranges::sort(ranked, std::greater{}, [&](std::int32_t id) { return std::pair(regrets[id], -id); });
  std::array<std::size_t, 2> count{};
  std::vector<std::pair<std::size_t, std::int32_t>> turns;
  turns.reserve(ranked.size());
  for (const std::int32_t id : ranked) turns.emplace_back(count[evicted[id]]++, id);
  std::ranges::sort(turns);
  ranked.resize(std::min(size, turns.size()));
  for (std::size_t i = 0; i < ranked.size(); ++i) ranked[i] = turns[i].second;
  return ranked;
}

}  // namespace

std::vector<Window> make_windows(const Cover& cover, const Evicted& evicted, const std::vector<double>& prices,
                                 std::size_t size, std::size_t most) {
  std::vector<double> regrets = marginal_costs(cover, evicted, prices);
  for (std::size_t id = 0; id < regrets.size(); ++id) regrets[id] *= evicted[id] ? 1 : -1;
  const std::vector<std::int64_t> room = room_left(cover, evicted);

  std::vector<Pool> pools;
  const auto choices = static_cast<std::int32_t>(cover.choices.size());
  for (std::int32_t next = 0, row = 0; next < choices;) {
    Pool pool{next, static_cast<std::int32_t>(std::min<std::int64_t>(choices, next + kPool * size)), row};
    for (; next < pool.end; ++next) pool.loss += std::max(0.0, regrets[next]);
    for (; row < (next < choices ? cover.choices[next].begin : std::ssize(room)); ++row) {
      pool.loss += prices[row] * room[row];
    }
    pools.push_back(pool);
  }
  std::ranges::stable_sort(pools, std::greater{}, &Pool::loss);
  std::vector<Window> windows(std::min(most, pools.size()));
  for (std::size_t i = 0; i < windows.size(); ++i) {
    windows[i] = {.choices = most_doubtful(cover, evicted, regrets, pools[i], size), .loss = pools[i].loss};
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
