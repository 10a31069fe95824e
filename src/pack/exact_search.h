// The exact search: which item to stack next, and when to start again. `PartialPacking` propagates and learns.
#pragma once

#include <memory>

#include "pack/interference.h"
#include "pack/method.h"

namespace hexfit::pack {

/// Complete unless the problem has overhangs: it fills those in, and then never reports "impossible".
/// If `guided`, it prefers to put items where the best packing has them.
[[nodiscard]] std::unique_ptr<Method> make_exact_search(const Problem& problem, const Interference& interference,
                                                        int seed, bool guided);

}  // namespace hexfit::pack
