// NumPy's .npz archives.
#pragma once

#include <string>
#include <vector>

#include "run/run.h"

namespace hexfit {

/// Stored or compressed, in any byte order and either axis order. Throws BadInput for pickles and other files.
[[nodiscard]] std::vector<Array> read_npz(const std::string& path);

/// Types that NumPy lacks are widened: floats to float32, integers to 8 bits.
void write_npz(const std::string& path, const std::vector<Array>& arrays);

}  // namespace hexfit
