// Runs Qualcomm's compiler, if the user has installed it, through python/hexfit/vendor_compile.py.
#pragma once

#include <cstdint>
#include <map>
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
};

struct Compiled {
  std::vector<VendorGraph> graphs;
  std::map<std::string, int> cpu_ops;  ///< Nodes left to the CPU, by operator.
  std::string sdk;
  int invented_weights = 0;
};

/// Compiles the file as it is, with the input shapes of `model`.
/// Throws BadInput if the compiler is not installed or cannot be asked this, and Unmet if it fails or runs out of time.
[[nodiscard]] Compiled compile_with_vendor(const ModelSource& source, const Model& model, const Machine& machine,
                                           const CompileOptions& options);

/// Also the file's stem, from which Qualcomm's converter names a graph. One that htp.json does not name gets 4 MiB.
inline constexpr const char* kGraphName = "model";

/// The budget as `vtcm_mb`. Throws BadInput unless it is a whole number of MiB.
std::int64_t vendor_vtcm_mb(const Machine& machine);

/// htp.json, for the backend extensions.
[[nodiscard]] Json backend_config(const Machine& machine, int level);
/// For ONNX Runtime's QNNExecutionProvider.
[[nodiscard]] Json provider_options(const Machine& machine, int level);

}  // namespace hexfit
