// ZIP archives, as far as NumPy writes them: stored or deflated members, with 64-bit sizes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hexfit {

struct ZipMember {
  std::string name;
  std::string bytes;
};

/// Throws BadInput, saying what is wrong with the archive.
[[nodiscard]] std::vector<ZipMember> unzip(std::string_view archive);
/// Uncompressed.
[[nodiscard]] std::string zip(const std::vector<ZipMember>& members);

}  // namespace hexfit
