// Why there is no packing: a few buffers that cannot fit together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pack/pack.h"

namespace hexfit::pack {

/// `pack(buffers, options)` proved impossible in `steps`. The buffers returned are proven impossible too. None of
/// them can be left out, unless the searches that would show it ran out of budget.
[[nodiscard]] std::vector<std::size_t> find_conflict(std::span<const Buffer> buffers, const Options& options,
                                                     std::int64_t steps);

}  // namespace hexfit::pack
