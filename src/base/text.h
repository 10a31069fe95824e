// Sizes and names as people read and type them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace hexfit {

/// "512 B", "384 KiB", "2.3 MiB".
[[nodiscard]] std::string format_bytes(std::int64_t bytes);
[[nodiscard]] inline std::string format_bytes(Bytes bytes) { return format_bytes(bytes.count()); }

/// Valid UTF-8 with no control characters: other bytes become `\xNN`. Every name from a file goes through this
/// before it is shown.
[[nodiscard]] std::string printable(std::string_view text);

[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// Removes and returns the text before the next `separator`, and removes that too.
std::string_view take_until(std::string_view& text, char separator);

/// "1 node", "2 nodes".
[[nodiscard]] std::string count_of(std::int64_t count, std::string_view noun);

/// The JSON library's message, printable and without its error code.
[[nodiscard]] std::string json_error_text(std::string_view what);

/// The candidate at the least edit distance, ignoring case; empty if there are none.
[[nodiscard]] std::string nearest(std::string_view word, std::span<const std::string> candidates);

}  // namespace hexfit
