// Rewrites are equal in real arithmetic. That says nothing of a node that computes with infinities, or near the ends of
// its type, or on operands of types that it was not made for. Such a node is left as it is.
#pragma once

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

[[nodiscard]] bool is_degenerate(const Node& node);

}  // namespace hexfit::rewrite
