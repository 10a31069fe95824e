// Greedy passes that learn from each other: what stuck out of one pass goes earlier in the next.
#pragma once

#include <memory>

#include "pack/method.h"

namespace hexfit::pack {

/// For any problem whose pins do not collide. Each turn makes at least one pass, and so gives a packing.
[[nodiscard]] std::unique_ptr<Method> make_greedy(const Problem& problem, int seed);

}  // namespace hexfit::pack
