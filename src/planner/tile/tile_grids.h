// Cuts each tensor into tiles: where its own tasks end, and where its readers' footprints do.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"
#include "planner/partition/kernels.h"

namespace hexfit {

/// Sets `tiles` for every tensor that a kernel writes or reads. A reader's cut is made where it spares that reader
/// at least `least_gain` bytes, or the tensor is `exact`; it falls between blocks, so it adds no padding.
void cut_tensors(const Graph& graph, const std::vector<Kernel>& kernels, std::int64_t least_gain, std::int64_t block,
                 const std::vector<bool>& exact, std::vector<Tiling>& tilings);

}  // namespace hexfit
