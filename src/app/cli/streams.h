// Standard output and standard error.
#pragma once

#include <string_view>

namespace hexfit::cli {

/// Throws BadInput if it cannot be written, unless a reader such as `head` has only left early.
void print(std::string_view text);

/// One line on standard error.
void log(std::string_view line);

}  // namespace hexfit::cli
