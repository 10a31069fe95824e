// Runs Qualcomm's compiler, if the user has installed it, through python/hexfit/vendor_compile.py.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "onnx/import/import.h"
#include "qualcomm/compiler/figures.h"
#include "target/target.h"

namespace hexfit {

struct CompileOptions {
  std::string python;  ///< If empty, $HEXFIT_PYTHON and each python3 on the PATH are tried.
  double seconds = 600;
  int level = 0;
  bool bf16 = false;  ///< Computes float32 as bf16, not as fp16.
};

enum class CompileStatus : std::uint8_t { kWhole, kSplit, kFailed, kDoesNotFit };
[[nodiscard]] std::string_view name(CompileStatus status);

/// The compiler's own simulation of one call, summed over its graphs.
struct VendorEstimate {
  double low_ms = 0;
  double expected_ms = 0;
  double high_ms = 0;
  int unpriced_ops = 0;  ///< Operators that it leaves out.
  Target chip;           ///< It gives one for only a few chips, so this may be a relative of the one asked for.
};

struct Compiled {
  std::vector<VendorGraph> graphs;
  std::optional<CompileStatus> status;  ///< Nothing if the figures come from files.
  std::string failure;                  ///< The line of the log that best says why.
  int npu_graphs = 0;
  std::map<std::string, int> cpu_ops;  ///< Nodes left to the CPU, by operator.
  std::optional<VendorEstimate> estimate;
  std::string sdk;
  int invented_weights = 0;

  [[nodiscard]] bool failed() const { return status == CompileStatus::kFailed || status == CompileStatus::kDoesNotFit; }
};

/// Compiles the file as it is, with the input shapes of `model`; and once more, for the estimate, if the chip has none.
/// Throws BadInput if the compiler is not installed or cannot be asked this.
[[nodiscard]] Compiled compile_with_vendor(const ModelSource& source, const Model& model, const Machine& machine,
                                           const CompileOptions& options);

/// Also the file's stem, from which Qualcomm's converter names a graph. One that htp.json does not name gets 4 MiB.
inline constexpr const char* kGraphName = "model";

/// The provider's option that computes float32 as bf16.
inline constexpr const char* kBf16Option = "htp_bf16_enable";

/// The budget as `vtcm_mb`. Throws BadInput unless it is a whole number of MiB.
std::int64_t vendor_vtcm_mb(const Machine& machine);

/// htp.json, for the backend extensions.
[[nodiscard]] Json backend_config(const Machine& machine, int level, std::string_view graph_name = kGraphName);
/// For ONNX Runtime's QNNExecutionProvider.
[[nodiscard]] Json provider_options(const Machine& machine, int level, bool bf16);
/// Whether the text is one of those two as `export` and `split` write them, for any chip.
[[nodiscard]] bool are_own_settings(std::string_view text, const std::string& graph_name = kGraphName);

}  // namespace hexfit
