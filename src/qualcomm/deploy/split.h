// Cuts a file's graph into parts that run one after another.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnx/write/static_model.h"
#include "passes/precision.h"

namespace hexfit {

struct SplitOptions {
  std::optional<int> parts;  ///< Without a number, the fewest within `max_bytes`.
  std::int64_t max_bytes = 0;
  Precision precision = Precision::kNative;  ///< Sizes the float weights.
};

struct SplitPart {
  file::Part graph;
  std::int64_t weight_bytes = 0;    ///< As the device holds them.
  std::int64_t bytes = 0;           ///< With its inputs and outputs.
  std::int64_t crossing_bytes = 0;  ///< Of the cut after it.
  std::string first_node;           ///< Of those that read run-time data, in running order.
  std::string last_node;
};

/// In running order. Throws Unmet if there is no such division.
[[nodiscard]] std::vector<SplitPart> split_model(const StaticModel& model, const SplitOptions& options);

}  // namespace hexfit
