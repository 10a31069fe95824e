// What only a setting of the quantiser can keep safe in a float model.
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace hexfit {

/// The activations to hold at 16 bits, where the others have 8. `model` is the import of the very file that the
/// quantiser gets, whose names these are.
[[nodiscard]] std::vector<std::string> wide_tensors(const Model& model);

}  // namespace hexfit
