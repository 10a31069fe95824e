#include "place/spill_buffer.h"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <algorithm>
#include <numeric>

#include "place/timeline.h"

namespace hexfit::placing {
namespace {

/// Best fit in a memory that grows at need.
class Heap {
 public:
  std::int64_t take(std::int64_t size) {
    const auto fit = by_size_.lower_bound({size, 0});
    if (fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      erase(by_offset_.find(offset));
      if (room > size) insert(offset + size, room - size);
      return offset;
    }
    std::int64_t offset = height_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == height_) {
      offset = by_offset_.rbegin()->first;
      erase(std::prev(by_offset_.end()));
    }
    height_ = offset + size;
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t size) {
    if (const auto above = by_offset_.find(offset + size); above != by_offset_.end()) {
      size += above->second;
      erase(above);
    }
    if (auto below = by_offset_.lower_bound(offset); below != by_offset_.begin()) {
      --below;
      if (below->first + below->second == offset) {
        offset = below->first;
        size += below->second;
        erase(below);
      }
    }
    insert(offset, size);
  }

  [[nodiscard]] std::int64_t height() const { return height_; }

 private:
  using Holes = absl::btree_map<std::int64_t, std::int64_t>;

  void insert(std::int64_t offset, std::int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  void erase(Holes::iterator hole) {
    by_size_.erase({hole->second, hole->first});
    by_offset_.erase(hole);
  }

  Holes by_offset_;
  absl::btree_set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t height_ = 0;
};

}  // namespace

std::int64_t assign_spill_offsets(const Workload& workload, const std::vector<std::int32_t>& buffer_of,
                                  std::vector<Transfer>& transfers) {
  // A slot lasts from the start of a spill to the end of the last fill that reads it.
  std::vector<Span> slots;
  std::vector<std::size_t> latest(workload.buffers.size());
  std::vector<std::pair<Transfer*, std::size_t>> uses;
  for (Transfer& transfer : transfers) {
    if (transfer.kind != TransferKind::kSpill && transfer.kind != TransferKind::kFill) continue;
    const std::int32_t buffer = buffer_of[transfer.stay];
    if (transfer.kind == TransferKind::kSpill) {
      latest[buffer] = slots.size();
      slots.push_back({buffer, transfer.issue, 0, std::max<std::int64_t>(1, workload.buffers[buffer].moved)});
    }
    slots[latest[buffer]].last = transfer.wait;
    uses.emplace_back(&transfer, latest[buffer]);
  }

  std::vector<std::size_t> by_end(slots.size());
  std::iota(by_end.begin(), by_end.end(), 0);
  std::ranges::stable_sort(by_end, {}, [&](std::size_t slot) { return slots[slot].last; });
  Heap heap;
  std::vector<std::int64_t> offsets;
  auto ended = by_end.begin();
  for (const Span& slot : slots) {
    for (; slots[*ended].last < slot.first; ++ended) heap.give_back(offsets[*ended], slots[*ended].size);
    offsets.push_back(heap.take(slot.size));
  }
  for (const auto& [transfer, slot] : uses) transfer->spill_offset = offsets[slot];
  return heap.height();
}

}  // namespace hexfit::placing
