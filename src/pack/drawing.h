// Pictures of a packing: time runs to the right and addresses upwards.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "pack/table.h"

namespace hexfit::pack {

/// `height` is that of the frame, in bytes. Each buffer's tooltip gives its id and figures.
[[nodiscard]] std::string draw_svg(const Table& table, std::span<const std::int64_t> offsets, std::int64_t height);

/// A LaTeX document with one TikZ picture.
[[nodiscard]] std::string draw_latex(const Table& table, std::span<const std::int64_t> offsets, std::int64_t height);

}  // namespace hexfit::pack
