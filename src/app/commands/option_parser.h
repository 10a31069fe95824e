// Splits words into options and their values. It keeps CLI11, which is slow to compile, in a file that seldom changes.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace hexfit {

struct OptionSyntax {
  std::string names;  ///< "--csv", "-o,--output", or "MODEL" for an argument.
  bool flag = false;
};

struct SplitWords {
  /// In the order given: an option's index, and its value, which is empty for a flag.
  std::vector<std::pair<std::size_t, std::string>> given;
  std::vector<std::string> extras;  ///< Words that no option takes.
  bool asks_help = false;
  std::string error;
};

[[nodiscard]] SplitWords split_words(const std::vector<OptionSyntax>& options, std::vector<std::string> words);

}  // namespace hexfit
