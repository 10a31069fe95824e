// Executes a plan on the CPU, inside an arena of exactly the VTCM budget.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "plan/plan.h"

namespace hexfit {

/// Packed, row-major and little-endian.
struct Array {
  std::string name;
  DType type = DType::kFloat32;
  Dims shape;
  std::string bytes;
};

struct RunResult {
  std::vector<Array> outputs;
  std::int64_t read_total = 0;  ///< Counted as the bytes moved.
  std::int64_t write_total = 0;
  std::int64_t inter_core = 0;
};

/// The values of the array that has this input's name. Throws BadInput if none has, or if it does not suit the input.
[[nodiscard]] std::vector<double> input_values(const Tensor& input, const std::vector<Array>& arrays);

/// Throws BadInput for absent weights, a missing or misshapen input, or an index out of range.
[[nodiscard]] RunResult run_plan(const Plan& plan, const std::vector<Array>& inputs);

}  // namespace hexfit
