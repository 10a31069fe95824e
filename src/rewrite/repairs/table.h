// The repairs that restate one operator in a form that the NPU takes.
#pragma once

#include <vector>

#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {

/// In the order in which they are tried.
[[nodiscard]] std::vector<Rewrite> repairs();

}  // namespace hexfit::rewrite
