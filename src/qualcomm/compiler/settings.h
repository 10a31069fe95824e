// The settings with which Qualcomm's tools compile for a machine.
#pragma once

#include <cstdint>

#include "base/json.h"
#include "target/target.h"

namespace hexfit {

/// Also the file's stem, from which Qualcomm's converter names a graph. One that htp.json does not name gets 4 MiB.
inline constexpr const char* kGraphName = "model";

/// The budget as `vtcm_mb`. Throws BadInput unless it is a whole number of MiB.
std::int64_t vendor_vtcm_mb(const Machine& machine);

/// htp.json, for the backend extensions.
[[nodiscard]] Json backend_config(const Machine& machine, int level);
/// For ONNX Runtime's QNNExecutionProvider.
[[nodiscard]] Json provider_options(const Machine& machine, int level);

}  // namespace hexfit
