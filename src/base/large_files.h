// Files that are too large to assemble in memory.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace hexfit {

/// As `write_file`, for the pieces one after another.
void write_pieces(const std::string& path, std::span<const std::string_view> pieces);

}  // namespace hexfit
