// Paragraphs, tables and figures for a terminal. Whatever passes through here is made printable.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"

namespace hexfit {

/// Wrapped at 100 columns, with `indent` spaces before each line but the first. Ends with a newline.
[[nodiscard]] std::string paragraph(std::string_view text, int indent = 0);

using Rows = std::vector<std::vector<std::string>>;
/// Indented columns. `alignment` has an `l` or an `r` for each; those that it leaves out are `l`.
[[nodiscard]] std::string table(const Rows& rows, std::string_view alignment = {});

/// With two or three significant digits and no unit: "0.42", "1.5", "14", "1,230".
[[nodiscard]] std::string format_figure(double value);
/// "2.3 MiB", or "nothing".
[[nodiscard]] std::string bytes_or_nothing(std::int64_t bytes);
/// "1,234,567".
[[nodiscard]] std::string format_count(std::int64_t count);
/// "48%", or "0.4%" for a small share.
[[nodiscard]] std::string format_share(std::int64_t part, std::int64_t whole);
/// The same for a share of 1.
[[nodiscard]] std::string format_percent(double share);

/// A paragraph for each warning, after `label`. Of many with one code, the first few stand for all.
[[nodiscard]] std::string warning_lines(std::string_view label, const std::vector<Warning>& warnings);
[[nodiscard]] std::string note_lines(const std::vector<std::string>& notes);

}  // namespace hexfit
