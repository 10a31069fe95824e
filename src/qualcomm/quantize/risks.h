// Warnings of what quantising breaks, from a model's structure and scales alone.
#pragma once

#include <string_view>
#include <vector>

#include "ir/model.h"

namespace hexfit {

/// Whether any activation has a scale, in the file or from its encodings.
[[nodiscard]] bool has_scales(const Model& model);

/// The scales of a quantised model that show it to be broken: one warning for each kind.
[[nodiscard]] std::vector<Warning> broken_scales(const Model& model);

/// Whether it is one of those.
[[nodiscard]] bool shows_broken_scales(const Warning& warning);

/// What would break if a float model were quantised as it is, with activations of this width. Each gets `fix`.
[[nodiscard]] std::vector<Warning> quantizing_risks(const Model& model, int bits, std::string_view fix);

}  // namespace hexfit
