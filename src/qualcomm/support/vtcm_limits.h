// The steps that Qualcomm's compiler cannot cut small enough for VTCM. Our own planner can tile all of them.
#pragma once

#include <optional>

#include "qualcomm/support/formats.h"
#include "qualcomm/support/support.h"

namespace hexfit::support {

[[nodiscard]] std::optional<Rejection> overflow_of(const Node& node, const Formats& formats, const Machine& machine);

}  // namespace hexfit::support
