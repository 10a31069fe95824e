// The repairs that write an operator out in simpler ones.
#pragma once

#include <vector>

#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {

/// In the order in which they are tried.
[[nodiscard]] std::vector<Rewrite> expansions();

}  // namespace hexfit::rewrite
