// A model without what the CPU computes.
#pragma once

#include "qualcomm/deploy/deploy.h"

namespace hexfit {

/// What the CPU gives the NPU becomes an input, and what it takes from it an output. So a plan of the result moves each
/// tensor that crosses. `imported` is not yet simplified, and `deployment` says `partly` of it.
[[nodiscard]] Model npu_parts_of(Model imported, const Deployment& deployment);

}  // namespace hexfit
