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

/// Empty if the model takes no tokens. `bound_apart` names dimensions that the user has given another length than a
/// whole cache would have.
[[nodiscard]] DecoderAxes decoder_axes(const std::vector<file::ValueInfo>& inputs,
                                       const std::vector<std::string>& bound_apart = {});

}  // namespace hexfit
