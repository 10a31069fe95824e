// Offsets in the DDR buffer that holds what is spilled.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "planner/address/addresses.h"
#include "planner/residency/timeline.h"

namespace hexfit::placing {
namespace {

/// Best fit in a memory that grows at need.
class Heap {
 public:
  std::int64_t take(std::int64_t size) {
    const auto fit = by_size_.lower_bound({size, 0});
    if (fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      by_size_.erase(fit);
      const auto hole = by_end_.find(offset + room);
      if (room == size) {
        by_end_.erase(hole);
      } else {
        hole->second = by_size_.emplace(room - size, offset + size).first;
      }
      return offset;
    }
    std::int64_t offset = height_;
    if (!by_end_.empty() && by_end_.rbegin()->first == height_) {
      offset = by_end_.rbegin()->second->second;
      erase(std::prev(by_end_.end()));
    }
    height_ = offset + size;
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t size) {
    std::int64_t end = offset + size;
    auto next = by_end_.lower_bound(offset);
    if (next != by_end_.end() && next->first == offset) {
      offset = next->second->second;
      next = erase(next);
    }
    if (next != by_end_.end() && next->second->second == end) {
      end = next->first;
      next = erase(next);
    }
    by_end_.emplace_hint(next, end, by_size_.emplace(end - offset, offset).first);
  }

  [[nodiscard]] std::int64_t height() const { return height_; }

 private:
  using BySize = std::set<std::pair<std::int64_t, std::int64_t>>;  ///< Each hole's size and offset.
  using ByEnd = std::map<std::int64_t, BySize::iterator>;

  ByEnd::iterator erase(ByEnd::iterator hole) {
    by_size_.erase(hole->second);
    return by_end_.erase(hole);
  }

  BySize by_size_;
  ByEnd by_end_;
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
    if (!transfer.uses_spill_buffer()) continue;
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
