// A normalisation whose rows are too long for VTCM becomes statistics, then an elementwise step.
#pragma once

#include "base/bytes.h"
#include "ir/graph.h"

namespace hexfit {

[[nodiscard]] Graph split_large_normalizations(Graph graph, Bytes capacity);

}  // namespace hexfit
