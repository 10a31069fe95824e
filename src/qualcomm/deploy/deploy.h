// Whether a model will compile, load and stay on the NPU.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "passes/precision.h"
#include "target/target.h"

namespace hexfit {

/// From best to worst.
enum class Deployable : std::uint8_t { kYes, kPartly, kNo };
[[nodiscard]] std::string_view name(Deployable verdict);

/// What one graph allocates in DDR.
struct Allocation {
  std::int64_t weights = 0;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t spill_buffer = 0;
  [[nodiscard]] std::int64_t total() const { return weights + inputs + outputs + spill_buffer; }
};

/// How the nodes that are left to the CPU divide the graph.
struct CpuFallback {
  std::map<std::string, int> cpu_ops;  ///< Counts by operator type.
  int npu_parts = 1;
  int crossings = 0;  ///< Tensors that enter or leave an NPU part, other than the model's inputs and outputs.
  std::int64_t crossing_bytes = 0;
  std::vector<std::string> from;  ///< The borders of the NPU part that does the most work.
  std::vector<std::string> to;
};

/// A node that is left to the CPU, or that stops the compile.
struct RejectedNode {
  std::string name;
  std::string result;  ///< The name of its first result.
  bool stops_compile = false;
  double overflow = 0;  ///< If VTCM is the cause: what its smallest step needs, as a multiple of the budget.
};

struct Deployment {
  Deployable verdict = Deployable::kYes;
  std::optional<Warning> cause;  ///< The first of the warnings that decide the verdict.
  std::vector<Warning> warnings;
  std::vector<std::string> notes;
  std::vector<RejectedNode> rejected;
  CpuFallback fallback;
  Allocation allocation;
  std::optional<int> min_parts;  ///< Under the size cap; nothing if one layer alone passes it.

  void add(Warning warning, Deployable outcome = Deployable::kYes);
};

struct DeployOptions {
  PrecisionOptions precision;
  bool can_optimize = false;  ///< Whether `optimize` takes the same call, so that a fix may name it.
  std::int64_t spill_buffer_bytes = 0;
};

/// `model` has that precision chosen.
[[nodiscard]] Deployment check_deployment(const Model& model, const Machine& machine, const DeployOptions& options);

inline constexpr std::string_view kFp16Overflow = "fp16_overflow";
/// A warning for each node with a constant that fp16 cannot hold. `imported` is not yet simplified, which would hide
/// masks inside attention.
[[nodiscard]] std::vector<Warning> fp16_overflows(const Model& imported);

/// Whether any step computes in fp16. `model` has its precision chosen.
[[nodiscard]] bool computes_in_fp16(const Model& model);

/// Whether a kernel does float arithmetic on data. Quantising an input or dequantising an output is left to the host.
[[nodiscard]] bool computes_in_float(const Graph& graph, const Tensor& tensor);

}  // namespace hexfit
