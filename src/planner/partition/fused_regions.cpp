#include "planner/partition/fused_regions.h"

#include <algorithm>
#include <span>

namespace hexfit {
namespace {

/// Numbers the positions so that equal numbers mean equal kernels whose operands were last touched equally long before.
std::vector<int> number_alike(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence,
                              int longest) {
  std::vector<int> numbers;
  std::vector<int> touched_at(graph.size(), -longest);
  std::map<std::vector<std::int64_t>, int> known;
  for (int position = 0; position < std::ssize(sequence); ++position) {
    const Kernel& kernel = kernels[sequence[position]];
    std::vector<std::int64_t> key{static_cast<std::int64_t>(kernel.representative)};
    for (const Access& access : kernel.accesses) {
      key.push_back(std::min(longest, position - std::exchange(touched_at[index(access.source)], position)));
      key.push_back(access.whole_bytes);
    }
    touched_at[index(kernel.id)] = position;
    numbers.push_back(known.try_emplace(std::move(key), known.size()).first->second);
  }
  return numbers;
}

}  // namespace

FusedRegions::FusedRegions(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence,
                           double assumed_room, const Policy& policy)
    : kernels_(kernels),
      sequence_(sequence),
      assumed_room_(assumed_room),
      longest_(policy.longest_region),
      longest_streaming_(policy.search ? 4 : 1),
      model_(graph) {
  const int longest = longest_;
  const std::vector<int> numbers = number_alike(graph, kernels, sequence, longest);
  const auto before = [](auto a, auto b) { return std::ranges::lexicographical_compare(a, b); };
  std::map<std::span<const int>, int, decltype(before)> known;
  for (int sink = 0; sink < std::ssize(numbers); ++sink) {
    const auto kernels_before = std::span(numbers).first(sink + 1).last(std::min(longest, sink + 1));
    const auto [entry, is_new] = known.try_emplace(kernels_before, stretches_.size());
    if (is_new) stretches_.emplace_back();
    stretch_of_.push_back(entry->second);
    ++stretches_[entry->second].count;
    stretches_[entry->second].last = sink;
  }
}

void FusedRegions::for_each(int sink, int depth, const Visit& visit) {
  const std::pair key(stretch_of_[sink], depth);
  if (!known_.contains(key)) {
    // Regions that are kept must be grown to their full length, which the search seldom needs, and take room.
    constexpr int kFewestRepeats = 3;
    constexpr std::size_t kMostKept = 128;
    if (stretches_[key.first].count < kFewestRepeats) return work_out(sink, depth, visit);
    std::erase_if(known_, [&](const auto& entry) { return stretches_[entry.first.first].last < sink; });
    if (known_.size() == kMostKept) return work_out(sink, depth, visit);
    std::vector<NestDemands>& nests = known_[key];
    work_out(sink, depth, [&](const FusedNest& nest, int size, const RegionDemand& demand) {
      if (size == 2) nests.push_back({nest});
      nests.back().demands.push_back(demand);
      return true;
    });
  }
  for (const auto& [nest, demands] : known_[key]) {
    int size = 2;
    while (size - 2 < std::ssize(demands) && visit(nest, size, demands[size - 2])) ++size;
  }
}

void FusedRegions::work_out(int sink, int depth, const Visit& visit) {
  const int length = std::min(longest_, sink + 1);
  for (const FusedNest& nest : fused_nests(at(sink), assumed_room_, depth)) {
    model_.start(at(sink), nest.member);
    for (int size = 2; size <= length && model_.extend(at(sink + 1 - size), nest.tile_bytes); ++size) {
      const RegionDemand& demand = model_.demand();
      // Most of the demand only grows with the region, but what it reads from outside may shrink.
      if (demand.fixed - demand.inputs + demand.pinned > assumed_room_) break;
      const double overflow = demand.fixed - demand.inputs + demand.reuse_bytes - assumed_room_;
      if ((overflow > assumed_room_ && size > longest_streaming_) || !visit(nest, size, demand)) break;
    }
  }
}

}  // namespace hexfit
