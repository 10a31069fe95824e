// Tasks and the buffers they touch, as bare numbers: what ordering and placement work on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan.h"

namespace hexfit {

/// Where a buffer's contents come from, which decides what evicting it costs.
enum class Origin : std::uint8_t {
  kWeight,       ///< In DDR: loaded for its first use, and again after each eviction.
  kInput,        ///< The same.
  kComputed,     ///< Written once; spilled at most once, and filled after each eviction.
  kOutput,       ///< Written once and stored once; loaded after each eviction.
  kAccumulator,  ///< Written by every task that touches it; spilled and filled at each eviction.
  kScratch,      ///< Lives for one step.
  kRows,         ///< Lives for one step, and is gathered from DDR at that step.
};

struct Buffer {
  BufferRef ref;
  Origin origin = Origin::kComputed;
  std::int64_t size = 0;   ///< In VTCM: a positive multiple of the target's block.
  std::int64_t moved = 0;  ///< The DDR bytes of one transfer.
};

/// Lists of integers, stored flat.
class Lists {
 public:
  void add(std::span<const std::int32_t> list) {
    items_.insert(items_.end(), list.begin(), list.end());
    ends_.push_back(items_.size());
  }
  [[nodiscard]] std::size_t size() const { return ends_.size() - 1; }
  [[nodiscard]] std::span<const std::int32_t> operator[](std::size_t i) const {
    return {items_.data() + ends_[i], items_.data() + ends_[i + 1]};
  }

 private:
  std::vector<std::int32_t> items_;
  std::vector<std::size_t> ends_{0};
};

/// For each task, the distinct buffers that it reads, and those that it creates. An accumulator is created by its
/// chain's first task and read by the others. Some buffers may be touched by no task.
struct Workload {
  std::vector<Buffer> buffers;
  Lists reads;
  Lists creates;

  [[nodiscard]] std::size_t tasks() const { return reads.size(); }
};

}  // namespace hexfit
