#include "planner/partition/lifetimes.h"

#include <algorithm>
#include <numeric>

namespace hexfit {

Lifetimes::Lifetimes(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence)
    : lives_(graph.size()), touches_(sequence.size()), alive_(sequence.size() + 1) {
  for (int position = static_cast<int>(sequence.size()) - 1; position >= 0; --position) {
    const auto touch = [&](TensorId tensor, double bytes) {
      Lifetime& life = lives_[index(tensor)];
      touches_[position].push_back({index(tensor), life.born});
      life = {std::max(life.bytes, bytes), position, std::max(life.last, position)};
    };
    const Kernel& kernel = kernels[sequence[position]];
    touch(kernel.id, kernel.bytes);
    for (const Access& access : kernel.accesses) {
      if (access.role != Role::kWeight) touch(access.source, access.bytes);
    }
  }
  for (const Lifetime& life : lives_) {
    if (life.born == life.last) continue;
    alive_[life.born + 1] += life.bytes;
    alive_[life.last + 1] -= life.bytes;
  }
  std::partial_sum(alive_.begin(), alive_.end(), alive_.begin());
}

std::vector<LiveBytes> Lifetimes::live_bytes(int sink, int length) const {
  std::vector<LiveBytes> result;
  LiveBytes live{.after = alive_[sink + 1]};
  for (int start = sink; start > sink - length; --start) {
    for (const Touch& touch : touches_[start]) {
      const Lifetime& life = lives_[touch.tensor];
      const bool counted = touch.next >= 0 && touch.next <= sink;
      const bool counts = life.born < start;
      const double change = life.bytes * (static_cast<int>(counts) - static_cast<int>(counted));
      live.read += change;
      if (life.last <= sink) live.dying += change;
    }
    live.before = alive_[start];
    result.push_back(live);
  }
  return result;
}

}  // namespace hexfit
