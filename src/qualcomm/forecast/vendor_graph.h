// The graph as ONNX Runtime and Qualcomm's compiler are expected to leave it, slow forms and all.
#pragma once

#include "passes/precision.h"
#include "passes/simplify.h"

namespace hexfit {

/// Takes a model as imported. The result can be planned and timed, but not run: its activations lose their scales.
[[nodiscard]] Model vendor_graph(Model model, SimplifyOptions passes, const PrecisionOptions& precision);

}  // namespace hexfit
