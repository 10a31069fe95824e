// How hard a graph presses on VTCM if each kernel runs whole, in turn. This sees what a plan's fusion hides, and the
// vendor's often does not.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"
#include "target/target.h"

namespace hexfit {

/// After each kernel, some tensors wait to be read: results, and weights that several kernels share.
struct VtcmPressure {
  std::int64_t most_waiting = 0;
  /// Summed over kernels: the part of its result by which those tensors and its weights exceed the working share.
  std::int64_t overflow = 0;
};

/// Of a lowered graph. Tables that are read by index live in DDR, and do not wait.
[[nodiscard]] VtcmPressure vtcm_pressure(const Graph& graph, const Machine& machine, const std::vector<bool>& is_table);

}  // namespace hexfit
