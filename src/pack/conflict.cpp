#include "pack/conflict.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pack/method.h"
#include "pack/problem.h"

namespace hexfit::pack {
namespace {

struct Share {
  Holding holding;
  std::size_t buffer;

  [[nodiscard]] std::int64_t bytes() const { return holding.top - holding.bottom; }
};

// The fewest buffers that overflow the capacity at the fullest instant, if any do.
std::vector<std::size_t> find_overload(std::span<const Buffer> buffers, std::int64_t capacity) {
  std::vector<Share> shares;
  std::vector<std::pair<std::int64_t, std::int64_t>> changes;
  std::vector<Holding> holdings;
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    holdings.clear();
    append_holdings(buffers[index], holdings);
    for (const Holding& holding : holdings) {
      shares.push_back({holding, index});
      changes.emplace_back(holding.lower, shares.back().bytes());
      changes.emplace_back(holding.upper, -shares.back().bytes());
    }
  }
  std::ranges::sort(changes);
  std::int64_t load = 0, peak = 0, instant = 0;
  for (const auto& [time, change] : changes) {
    load += change;
    if (load > peak) instant = time;
    peak = std::max(peak, load);
  }
  if (peak <= capacity) return {};

  std::erase_if(shares,
                [&](const Share& share) { return instant < share.holding.lower || instant >= share.holding.upper; });
  std::ranges::stable_sort(shares, std::greater{}, &Share::bytes);
  std::vector<std::size_t> conflict;
  for (std::int64_t room = capacity; room >= 0; room -= shares[conflict.size() - 1].bytes()) {
    conflict.push_back(shares[conflict.size()].buffer);
  }
  return conflict;
}

// Leaves out ever shorter runs of buffers, for as long as the rest stays impossible.
std::vector<std::size_t> shrink(std::span<const Buffer> buffers, Options options, std::int64_t steps) {
  std::vector<std::size_t> kept(buffers.size());
  std::iota(kept.begin(), kept.end(), 0);
  std::ranges::stable_sort(kept, {}, [&](std::size_t index) { return buffers[index].lower; });

  const Deadline deadline(options.timeout);
  std::int64_t steps_left = kDefaultSteps / 2 + 4 * steps;
  options.explain = options.minimize = false;
  options.steps = options.capacity ? 2 * steps + 20'000 : 1;
  for (std::size_t run = kept.size(); run > 1;) {
    run = (run + 1) / 2;
    for (std::size_t first = 0; first < kept.size() && steps_left > 0 && !deadline.passed();) {
      const std::size_t last = std::min(first + run, kept.size());
      std::vector<Buffer> rest;
      for (std::size_t index = 0; index < kept.size(); ++index) {
        if (index < first || index >= last) rest.push_back(buffers[kept[index]]);
      }
      options.timeout = deadline.left();
      const Result result = pack(rest, options);
      steps_left -= result.steps + std::ssize(rest) / 2;
      if (result.status == Status::kImpossible) {
        kept.erase(kept.begin() + first, kept.begin() + last);
      } else {
        first = last;
      }
    }
  }
  return kept;
}

}  // namespace

std::vector<std::size_t> find_conflict(std::span<const Buffer> buffers, const Options& options, std::int64_t steps) {
  std::vector<std::size_t> conflict;
  if (options.capacity) conflict = find_overload(buffers, *options.capacity);
  if (conflict.empty()) conflict = shrink(buffers, options, steps);
  std::ranges::sort(conflict);
  return conflict;
}

}  // namespace hexfit::pack
