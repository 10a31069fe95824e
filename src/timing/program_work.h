// What the elementwise program of a kernel costs.
#pragma once

#include "ir/graph.h"

namespace hexfit {

struct ProgramWork {
  Work per_element;
  std::int64_t divisions = 0;  ///< Those of its transcendental steps that divide by a tensor.
};

/// Nothing for a kernel without a program.
[[nodiscard]] ProgramWork program_work(const Graph& graph, const Tensor& kernel);

}  // namespace hexfit
