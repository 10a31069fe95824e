// How several cores share the tasks and tiles of a plan. docs/cores.md gives the rules.
#pragma once

#include <cstdint>

#include "plan/plan.h"

namespace hexfit {

/// One core's share of `box` along `axis`: whole blocks of the tensor's layout, dealt out as evenly as they go, the
/// larger shares first. It may be empty. With `axis` -1 every core's share is the whole box.
[[nodiscard]] Box share(const Tensor& tensor, const Box& box, int axis, int cores, int core);

/// What one core computes of a task. Its `out` is empty if the core is idle; core 0 never has less than another.
[[nodiscard]] Slice core_slice(const Plan& plan, const Task& task, int core);

/// What one core sends to or takes from the others for its share of a task.
struct Exchange {
  std::int64_t staged = 0;     ///< Parts of other cores' shares, read or written through its scratch.
  std::int64_t multicast = 0;  ///< Its part of the tiles of which every core has a copy.
};
[[nodiscard]] Exchange core_exchange(const Plan& plan, const Task& task, int core);

/// The task's part of `Traffic::inter_core`: both kinds of exchange, over all cores.
[[nodiscard]] std::int64_t exchanged_bytes(const Plan& plan, const Task& task);

/// The scratch that a task holds on each core: the operator's own, and what it stages, on the core that needs most.
[[nodiscard]] std::int64_t scratch_on_core(const Plan& plan, const Task& task);

/// The bytes that a buffer holds on each core, before rounding up to the target's block: its largest share.
[[nodiscard]] std::int64_t size_on_core(const Plan& plan, const BufferRef& buffer);

}  // namespace hexfit
