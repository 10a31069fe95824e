// Chooses the axis along which the cores share each kernel's tasks, and each tensor's tiles.
#pragma once

#include <vector>

#include "plan/plan.h"
#include "planner/cores/labels.h"
#include "timing/prices.h"

namespace hexfit {

/// The time that one core computes on a slice of a kernel.
[[nodiscard]] double compute_ms(const Schedule& schedule, const UnitPrices& prices, TensorId kernel,
                                const Slice& slice);

/// What VTCM costs, in milliseconds. Space is not in the choice's own costs, so the caller prices it where it is short.
struct SpaceCharges {
  std::vector<double> copy;  ///< For each tensor: having it whole on every core.
  std::vector<double> byte;  ///< For each kernel: one byte that its largest task holds on a core.
};

/// Minimises the time of the slowest core plus the time on the link, as measured on a sample of each kernel's tasks.
class AxisChoice {
 public:
  explicit AxisChoice(const Schedule& schedule);

  /// Sets `core_axis` and `stripe_axis` in every tiling.
  void choose(const SpaceCharges& charges, std::vector<Tiling>& tilings) const;

 private:
  void add_kernel(const Schedule& schedule, const UnitPrices& prices, const std::vector<Task>& tasks);

  /// Tensor `i` has two nodes: `2i` for its tasks, and `2i + 1` for its tiles. Each label stands for an axis.
  std::vector<std::vector<int>> axes_;
  LabelProblem time_;
  LabelProblem space_;  ///< The same nodes and edges, in bytes on a core.
};

}  // namespace hexfit
