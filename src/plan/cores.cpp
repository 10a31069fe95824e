#include "plan/cores.h"

namespace hexfit {

Box share(const Tensor& tensor, const Box& box, int axis, int cores, int core) {
  if (axis < 0) return box;
  const std::int64_t unit = tensor.layout.flat() ? 1 : tensor.layout.block[axis];
  const std::int64_t units = ceil_div(box.extent(axis), unit);
  const auto start = [&](std::int64_t of) {
    return std::min(box.hi[axis], box.lo[axis] + unit * (of * (units / cores) + std::min(of, units % cores)));
  };
  Box part = box;
  part.lo[axis] = start(core);
  part.hi[axis] = start(core + 1);
  return part;
}

Slice core_slice(const Plan& plan, const Task& task, int core) {
  Slice slice = plan.slice(task);
  const int axis = plan.tilings[index(task.kernel)].core_axis;
  if (axis < 0 && core > 0) return {Box::none(slice.out.rank()), slice.reduce};
  slice.out = share(plan.graph[task.kernel], slice.out, axis, plan.cores, core);
  return slice;
}

}  // namespace hexfit
