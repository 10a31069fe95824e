// NumPy's .npz archives.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/run/run.h"

namespace hexfit {

/// Stored or compressed, in any byte order and either axis order. Throws BadInput for pickles and other files.
[[nodiscard]] std::vector<Array> read_npz(const std::string& path);

/// The type itself if NumPy has it; otherwise float32 or int8, which hold all its values.
[[nodiscard]] DType numpy_type(DType type);

/// The bytes of an archive, with each array in its `numpy_type`.
[[nodiscard]] std::string to_npz(const std::vector<Array>& arrays);

struct ZipMember {
  std::string name;
  std::string bytes;
};

/// Throws BadInput, saying what is wrong with the archive.
[[nodiscard]] std::vector<ZipMember> unzip(std::string_view archive);
/// Uncompressed.
[[nodiscard]] std::string zip(const std::vector<ZipMember>& members);

}  // namespace hexfit
