// Whole files in and out, with errors that name the path.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hexfit {

/// The bytes of a file or pipe. Throws BadInput if it is missing, a folder, or longer than `limit`.
[[nodiscard]] std::string read_file(const std::string& path, std::int64_t limit = std::int64_t{1} << 31);

/// A text file as UTF-8, without a byte-order mark; UTF-16 with a mark is converted.
[[nodiscard]] std::string read_text(const std::string& path, std::int64_t limit = std::int64_t{1} << 30);
[[nodiscard]] std::string decode_text(std::string bytes);

/// Replaces the file in one step, so that a failure leaves the old one whole. Devices and pipes are written in place.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace hexfit
