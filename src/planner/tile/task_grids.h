// Cuts each kernel's domain into tasks, and each tensor into tiles.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"
#include "planner/partition/kernels.h"
#include "planner/partition/region.h"

namespace hexfit {

/// Sets `tasks` and `chain` for a region's members. One that feeds another is cut where its
/// leader's footprints end, so that each pass computes just what the next kernel lacks.
void cut_region(const Graph& graph, const Region& region, const std::vector<const Kernel*>& kernel_of,
                std::vector<Tiling>& tilings);

/// The VTCM that a task of one kernel needs.
struct TaskNeed {
  const Graph& graph;
  const Kernel& kernel;
  std::int64_t block = 0;
  /// The tiles of the computed tensors that it reads. Other tiles are taken to end where the footprint does.
  const std::vector<Tiling>* tilings = nullptr;

  [[nodiscard]] std::int64_t of(const Slice& slice) const;
};

/// Cuts further, until a task like `slice` needs at most `limit`, or the kernel has `most_tasks`.
/// Returns false if it could cut nothing.
bool cut_to_fit(const TaskNeed& task_need, Slice slice, std::int64_t limit, std::int64_t most_tasks, Tiling& tiling);

/// A task of one element, or of as few as the operator allows, inside `slice`.
[[nodiscard]] Slice smallest_slice(const Operator& op, Slice slice);

/// Sets `tiles` for every tensor that a kernel writes or reads. A reader's cut is made where it spares that reader
/// at least `least_gain` bytes, or the tensor is `exact`; it falls between blocks, so it adds no padding.
void cut_tensors(const Graph& graph, const std::vector<Kernel>& kernels, std::int64_t least_gain, std::int64_t block,
                 const std::vector<bool>& exact, std::vector<Tiling>& tilings);

}  // namespace hexfit
