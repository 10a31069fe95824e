// The exact search for problems with overhangs, where an item can be above another at one time and beneath it later.
// It puts everything as low as its decisions allow, finds two pieces that collide, and tries each on top.
#pragma once

#include <memory>

#include "pack/interference.h"
#include "pack/method.h"

namespace hexfit::pack {

/// Complete for every problem, but quick only for some tens of items.
[[nodiscard]] std::unique_ptr<Method> make_disjunctive_search(const Problem& problem, const Interference& interference);

}  // namespace hexfit::pack
