// The axes of a decoder's inputs that `--context` and `--chunk` set together.
#pragma once

#include <optional>
#include <vector>

#include "onnx/document/onnx_file.h"

namespace hexfit {

struct InputAxis {
  int input = 0;
  int axis = 0;
};

struct DecoderAxes {
  std::optional<InputAxis> chunk;  ///< The tokens of this call.
  std::optional<InputAxis> total;  ///< The mask's length: the tokens in all.
  std::vector<InputAxis> past;     ///< The length of each cache.
};

/// Empty if the model takes no tokens.
[[nodiscard]] DecoderAxes decoder_axes(const std::vector<file::ValueInfo>& inputs);

}  // namespace hexfit
