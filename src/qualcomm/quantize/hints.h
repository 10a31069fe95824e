// What only a setting of the quantiser can keep safe in a float model.
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace hexfit {

struct QuantizerHints {
  std::vector<std::string> wide_tensors;    ///< The activations to hold at 16 bits, where the others have 8.
  std::vector<std::string> excluded_nodes;  ///< The nodes to leave out, as no scale suits their results.
};

/// `model` is the import of the very file that the quantiser gets, whose names these are.
[[nodiscard]] QuantizerHints quantizer_hints(const Model& model);

}  // namespace hexfit
