// From the words of a command line to a call.
#pragma once

#include <string>
#include <vector>

#include "app/commands/command.h"

namespace hexfit {

struct ParsedWords {
  const Command* command = nullptr;  ///< Null if the words ask for help or the version.
  Settings settings;
  std::string help;
};

/// Throws BadInput for an unknown command or option, suggesting the nearest, and for a missing or extra word.
[[nodiscard]] ParsedWords parse_words(const std::vector<std::string>& words);

}  // namespace hexfit
