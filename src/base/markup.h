// Text inside HTML and SVG.
#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace hexfit {

/// Printable, and safe between tags and inside a quoted attribute.
[[nodiscard]] inline std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    escaped += special ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
  }
  return escaped;
}

}  // namespace hexfit
