// The meanings of the terms on a screen.
#pragma once

#include <string>
#include <string_view>

namespace hexfit {

/// A blank line and a table of the terms that `screen` uses without explaining them; or nothing. Warnings and notes
/// come from all over the program, so the terms are looked for in the finished text.
[[nodiscard]] std::string term_lines(std::string_view screen);

}  // namespace hexfit
