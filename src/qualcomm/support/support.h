// Whether ONNX Runtime's QNN provider and Qualcomm's compiler take each node of a file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "passes/precision.h"
#include "qualcomm/support/runtime_graph.h"
#include "target/target.h"

namespace hexfit::support {

struct Rejection {
  std::string code;
  std::string cause;
  std::string fix;
  bool stops_compile = false;     ///< Otherwise the node is left to the CPU.
  bool repaired = false;          ///< By `optimize`.
  double overflow = 0;            ///< If VTCM is the cause: what its smallest step needs, as a multiple of the budget.
  const Node* follows = nullptr;  ///< The node whose rejection is the cause of this one.
};

struct Support {
  std::unique_ptr<RuntimeGraph> graph;
  std::vector<std::optional<Rejection>> rejections;  ///< By the nodes' positions.
};

/// The result refers to `file`.
[[nodiscard]] Support judge(const FileGraph& file, const Machine& machine, const PrecisionOptions& precision);

}  // namespace hexfit::support
