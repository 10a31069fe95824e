// What the reshapes around a repaired node need, once its neighbours are known.
#pragma once

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

/// Merges the reshapes and transposes that a repair leaves side by side, at any rank.
[[nodiscard]] Network tidied_after_repair(const Network& network);

}  // namespace hexfit::rewrite
