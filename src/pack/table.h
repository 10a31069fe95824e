// Buffers in MiniMalloc's CSV format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pack/pack.h"

namespace hexfit::pack {

struct Table {
  std::vector<Buffer> buffers;  ///< One for each row, as are the ids and the hints.
  std::vector<std::string> ids;
  std::vector<std::int64_t> hints;  ///< Only echoed; -1 for none.
  std::vector<std::string> ignored_columns;
  std::string other_titles;              ///< Of those columns, each after a comma.
  std::vector<std::string> other_cells;  ///< The same for each row, if there are any such columns.
};

/// Throws BadInput with `source` and the line number.
[[nodiscard]] Table parse_table(std::string text, const std::string& source);

/// `id,lower,upper,size`, then those of `alignment,hint,gaps` that some buffer uses, then `offset`, and then if
/// asked the columns that were ignored.
[[nodiscard]] std::string format_table(const Table& table, std::span<const std::int64_t> offsets,
                                       bool keep_others = false);

/// `height` is that of the frame, in bytes. Each buffer's tooltip gives its id and figures.
[[nodiscard]] std::string draw_svg(const Table& table, std::span<const std::int64_t> offsets, std::int64_t height);

/// A LaTeX document with one TikZ picture.
[[nodiscard]] std::string draw_latex(const Table& table, std::span<const std::int64_t> offsets, std::int64_t height);

}  // namespace hexfit::pack
