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

}  // namespace hexfit
