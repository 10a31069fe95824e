// Changes that keep a file well formed, so that the damage gets past its parser.
#pragma once

#include <string>

#include "dice.h"

namespace hexfit::fuzz {

/// Changes a number or a quoted word of JSON, TOML, CSV or a log, or drops or repeats one, or a line.
[[nodiscard]] std::string mutate_text(std::string text, Dice& dice);

/// Changes an attribute, a dimension, a type, an operator, a wire or a small constant. Attributes are borrowed from
/// the models that this process has mutated before.
[[nodiscard]] std::string mutate_onnx(const std::string& bytes, Dice& dice);

/// One graph in which the first model feeds the second.
[[nodiscard]] std::string join_onnx(const std::string& first, const std::string& second, Dice& dice);

}  // namespace hexfit::fuzz
