// Turns chains of elementwise operators into single steps, and those into their producers' epilogues.
#pragma once

#include "ir/graph.h"

namespace hexfit {

struct FusionOptions {
  bool chains = true;     ///< Elementwise operators whose results feed only one such step join it.
  bool epilogues = true;  ///< An elementwise step joins the producer that only it reads.
  bool residuals = true;  ///< Even where that step reads a second computed tensor.
};

[[nodiscard]] Graph fuse_elementwise(Graph graph, const FusionOptions& options);

}  // namespace hexfit
