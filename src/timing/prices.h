// The time that a unit of demand takes on a chip.
#pragma once

#include <array>

#include "target/target.h"
#include "timing/demand.h"

namespace hexfit {

/// Milliseconds for one of each unit.
using UnitPrices = PerTerm;
[[nodiscard]] UnitPrices prices_of(const Target& target);

/// Milliseconds on each resource.
struct Busy {
  std::array<double, kResources> values{};
  double& operator[](Resource resource) { return values[static_cast<int>(resource)]; }
  double operator[](Resource resource) const { return values[static_cast<int>(resource)]; }
};
[[nodiscard]] Busy price(const UnitCounts& demand, const UnitPrices& prices);

}  // namespace hexfit
