// The benchmark's yardstick: a search of ours with only the rules that MiniMalloc published (canonical solutions,
// section inference, dominance, temporal decomposition, and its three orders in turn). It is not MiniMalloc's code.
#pragma once

#include <span>

#include "pack/pack.h"

namespace hexfit::pack {

/// Needs a capacity, and reads only that and the timeout. Throws BadInput on gaps, pins or thousands of buffers.
[[nodiscard]] Result pack_baseline(std::span<const Buffer> buffers, const Options& options);

}  // namespace hexfit::pack
