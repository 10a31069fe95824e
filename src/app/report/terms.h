// The meanings of the terms on a screen.
#pragma once

#include <string>
#include <string_view>

#include "ir/model.h"

namespace hexfit {

/// A blank line and a table of the terms that `screen` uses without explaining them; or nothing. Warnings and notes
/// come from all over the program, so the terms are looked for in the finished text. The names of
/// `model`'s layers and tensors are no terms, however they are spelt.
[[nodiscard]] std::string term_lines(std::string_view screen, const Model& model);

}  // namespace hexfit
