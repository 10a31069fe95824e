// Mends a long layout where it sticks out: the exact search repacks a window of time, and all else stays put.
#pragma once

#include <memory>

#include "pack/method.h"

namespace hexfit::pack {

/// For a problem without gaps. It needs a best layout to start from.
[[nodiscard]] std::unique_ptr<Method> make_repair(const Problem& problem, int seed);

}  // namespace hexfit::pack
