// The buffers of a plan as the checker sees them: numbered, sized, and matched to the tasks that need them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/footprints.h"
#include "plan/plan.h"

namespace hexfit {

struct BufferSize {
  std::int64_t held = 0;   ///< On each core, before rounding up to the target's block.
  std::int64_t whole = 0;  ///< Over all cores, counting a copy once: what a spill or a gather moves.
};

/// For a plan that has passed `check_form`.
class BufferTable {
 public:
  explicit BufferTable(const Plan& plan);

  [[nodiscard]] std::size_t count() const { return step_base_ + 2 * plan_->steps.size(); }
  [[nodiscard]] std::size_t number(const BufferRef& buffer) const;
  [[nodiscard]] BufferSize size(const BufferRef& buffer) const;
  [[nodiscard]] std::string describe(const BufferRef& buffer) const;
  /// The bytes that all tasks together send between cores.
  [[nodiscard]] std::int64_t inter_core() const { return inter_core_; }

  /// The tiles that a slice of a kernel reads, or that hold a box. Valid until the next call of either.
  const std::vector<BufferRef>& tiles_read(TensorId kernel, const Slice& slice);
  const std::vector<BufferRef>& tiles_under(TensorId tensor, const Box& box);

 private:
  void find_reads(TensorId kernel, const Slice& slice);
  void find_cells(TensorId tensor, const Box& box);
  [[nodiscard]] std::int64_t remote_bytes(TensorId tensor, const Box& box, int core);
  [[nodiscard]] std::int64_t multicast_bytes(TensorId tensor, const Box& box);
  void size_scratch(const Task& task);
  void spend(std::int64_t effort);

  const Plan* plan_;
  std::vector<std::size_t> tile_base_;
  std::vector<std::size_t> accumulator_base_;
  std::size_t step_base_ = 0;
  std::vector<std::int64_t> fan_out_;  ///< For each tensor, the operands that its views lead to.
  std::vector<std::int64_t> scratch_;  ///< For each step.
  std::int64_t inter_core_ = 0;
  std::int64_t effort_left_;

  std::vector<Read> reads_;
  std::vector<std::int32_t> cells_;
  std::vector<BufferRef> tiles_;
};

}  // namespace hexfit
