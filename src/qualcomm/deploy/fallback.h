// What becomes of a model whose nodes are not all taken: its warnings, and how the CPU's nodes divide it.
#pragma once

#include "qualcomm/deploy/deploy.h"

namespace hexfit {

/// `model` is from an ONNX file.
void check_fallback(const Model& model, const Machine& machine, const DeployOptions& options, Deployment& result);

}  // namespace hexfit
