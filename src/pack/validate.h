// Checks a packing from the definition. It shares no code with the solvers, only the input's types.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "pack/pack.h"

namespace hexfit::pack {

/// The first thing wrong with the offsets, naming buffers by their index, or nothing.
[[nodiscard]] std::optional<std::string> find_fault(std::span<const Buffer> buffers,
                                                    std::span<const std::int64_t> offsets,
                                                    std::optional<std::int64_t> capacity);

}  // namespace hexfit::pack
