// The time that a unit of demand takes on a chip.
#pragma once

#include "target/target.h"
#include "timing/demand.h"

namespace hexfit {

/// Milliseconds for one of each unit.
using UnitPrices = PerValue<Term, kTerms>;
[[nodiscard]] UnitPrices prices_of(const Target& target);

/// Milliseconds on each resource.
using Busy = PerValue<Resource, kResources>;
[[nodiscard]] Busy price(const UnitCounts& demand, const UnitPrices& prices);

}  // namespace hexfit
