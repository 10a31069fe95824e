// How several cores share the tasks and tiles of a plan. docs/planner.md gives the rules.
#pragma once

#include <cstdint>

#include "ir/footprints.h"
#include "plan/plan.h"

namespace hexfit {

/// One core's share of `box` along `axis`: whole blocks of the tensor's layout, dealt out as evenly as they go, the
/// larger shares first. It may be empty. With `axis` -1 every core's share is the whole box.
[[nodiscard]] Box share(const Tensor& tensor, const Box& box, int axis, int cores, int core);

/// What one core computes of a task. Its `out` is empty if the core is idle; core 0 never has less than another.
[[nodiscard]] Slice core_slice(const Schedule& schedule, const Task& task, int core);

/// The bytes of `part` that cores other than `core` hold, if its tensor has this stripe axis.
[[nodiscard]] std::int64_t staged_bytes(const Schedule& schedule, const Read& part, int stripe_axis, int core);
/// The bytes that the core which computes `part` sends to the others' copies, if its tensor has this stripe axis.
[[nodiscard]] std::int64_t multicast_bytes(const Schedule& schedule, const Read& part, int stripe_axis);

struct Exchange {
  std::int64_t bytes = 0;    ///< Staged and multicast, by all cores: the task's part of `Traffic::inter_core`.
  std::int64_t scratch = 0;  ///< The operator's own scratch and what is staged, on the core that needs most.
};
[[nodiscard]] Exchange task_exchange(const Schedule& schedule, const Task& task);
/// Its `bytes` alone, at no cost for one core.
[[nodiscard]] std::int64_t exchanged_bytes(const Schedule& schedule, const Task& task);

/// The most bytes of a tile that one core holds.
[[nodiscard]] std::int64_t largest_share(const Tensor& tensor, const Box& tile, int stripe_axis, int cores);
/// The bytes that a buffer holds on each core, before rounding up to the target's block: its largest share.
[[nodiscard]] std::int64_t size_on_core(const Schedule& schedule, const BufferRef& buffer);
/// And after.
[[nodiscard]] inline std::int64_t held_size(const Schedule& schedule, const BufferRef& buffer) {
  return round_up(size_on_core(schedule, buffer), schedule.machine.target.chip.block.bytes);
}

}  // namespace hexfit
