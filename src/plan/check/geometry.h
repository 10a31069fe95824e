// The checker's own arithmetic of grids, shares and sizes, from docs/checking.md and docs/planner.md. It repeats
// the planner's on purpose: a mistake in a shared copy would pass both sides.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/footprints.h"
#include "plan/plan.h"

namespace hexfit::geometry {

/// Sizes stop growing here, far above any memory, so that a senseless file cannot overflow them.
inline constexpr std::int64_t kHuge = std::int64_t{1} << 54;

[[nodiscard]] bool has_tiles(const Plan& plan, TensorId tensor);
[[nodiscard]] std::int64_t cell_count(const Grid& grid);
[[nodiscard]] Box cell_box(const Grid& grid, std::int64_t cell);
/// Replaces `cells` with those that a non-empty box inside the grid touches.
void cells_under(const Grid& grid, const Box& box, std::vector<std::int32_t>& cells);

[[nodiscard]] Box core_share(const Tensor& tensor, const Box& box, int axis, int cores, int core);
[[nodiscard]] Slice task_slice(const Plan& plan, const Task& task);

[[nodiscard]] std::int64_t ddr_bytes(const Tensor& tensor, const Box& box);
[[nodiscard]] std::int64_t vtcm_bytes(const Tensor& tensor, const Box& box);
[[nodiscard]] std::int64_t accumulator_bytes(const Tensor& kernel, const Box& out);
[[nodiscard]] std::int64_t scratch_bytes(const Tensor& kernel, const Slice& slice);
[[nodiscard]] std::int64_t gathered_bytes(const Graph& graph, const Tensor& kernel, const Slice& slice);

/// Calls `visit(core, its slice)` for each core that has a share of the task.
template <typename Visit>
void for_each_core(const Plan& plan, TensorId kernel, const Slice& slice, Visit&& visit) {
  const int axis = plan.tilings[index(kernel)].core_axis;
  for (int core = 0; core < (axis < 0 ? 1 : plan.machine.cores); ++core) {
    const Slice part{core_share(plan.graph[kernel], slice.out, axis, plan.machine.cores, core), slice.reduce};
    if (!part.out.empty()) visit(core, part);
  }
}

}  // namespace hexfit::geometry
