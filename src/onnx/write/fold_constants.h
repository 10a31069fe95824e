// Turns what is known before the run into initializers: shape arithmetic, masks, and operations on weights.
#pragma once

#include "onnx/write/static_model.h"

namespace hexfit {

/// Results are worked out one at a time, in doubles, so this bounds the memory that writing takes.
inline constexpr std::int64_t kMostFoldedElements = std::int64_t{1} << 23;

/// A node stays if its weights are absent, if it dequantises or draws random numbers, or if it reads or makes a tensor
/// of more than `most_elements`. ONNX Runtime folds what is left when it loads the model.
[[nodiscard]] StaticModel fold_constants(StaticModel model, std::int64_t most_elements = kMostFoldedElements);

[[nodiscard]] bool draws_random_numbers(std::string_view op_type);

}  // namespace hexfit
