// Applies repairs for as long as they bring more of a network onto the NPU.
#pragma once

#include <vector>

#include "rewrite/table.h"

namespace hexfit::rewrite {

struct Repaired {
  struct Step {
    const Rewrite* repair = nullptr;
    bool forced = false;
    int sites = 0;
  };
  Network network;
  std::vector<Step> steps;  ///< In the order in which they were taken. A repair may take several.
};

/// Forced repairs are first applied once each, wherever they match and whatever comes of it.
[[nodiscard]] Repaired repaired(const Network& network, const Recipe& repairs, const Context& context);

}  // namespace hexfit::rewrite
