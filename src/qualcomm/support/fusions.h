// Groups of nodes that ONNX Runtime or the provider turn into something that the NPU takes. Only those are here that
// change a verdict: some node of each would be rejected alone.
#pragma once

#include "qualcomm/support/runtime_graph.h"
#include "target/target.h"

namespace hexfit::support {

/// Sets `fused` and `fused_into`, and changes the type of a node that stands for a new operator.
void fuse(RuntimeGraph& graph, const Chip& chip);

}  // namespace hexfit::support
