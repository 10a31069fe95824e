// A plan's traffic, by the tensors and layers that cause it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "plan/plan.h"

namespace hexfit {

struct TensorTraffic {
  TensorId tensor{};
  Traffic traffic;         ///< Without `inter_core`.
  TensorId last_reader{};  ///< The kernel for which it is last brought back to VTCM.
};

/// The tensors that are spilled, filled or read again: most such bytes first.
[[nodiscard]] std::vector<TensorTraffic> avoidable_traffic(const Plan& plan);

struct LayerTraffic {
  std::string layer;
  std::int64_t bytes = 0;
  std::int64_t weight_bytes = 0;  ///< Of those.
};

/// All DDR traffic, most first. A read counts for the layer that waits for it, a write for the one that made the data.
[[nodiscard]] std::vector<LayerTraffic> traffic_by_layer(const Plan& plan);

}  // namespace hexfit
