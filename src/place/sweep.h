// Addresses given step by step, with on-chip moves where the free bytes are too scattered. It cannot fail.
#pragma once

#include <cstdint>
#include <span>

#include "place/layout.h"

namespace hexfit::placing {

/// The spans are by first step, and those of any one step fit in `capacity` together.
[[nodiscard]] Layout sweep_addresses(std::span<const Span> spans, std::int64_t capacity);

}  // namespace hexfit::placing
