#include "app/commands/option_parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

namespace hexfit {

SplitWords split_words(const std::vector<OptionSyntax>& options, std::vector<std::string> words) {
  CLI::App app;
  app.allow_extras();
  std::vector<const CLI::Option*> known;
  for (const auto& [names, flag] : options) {
    CLI::Option* added = flag ? app.add_flag(names)->disable_flag_override() : app.add_option(names)->expected(1);
    if (names[0] == '-') added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    known.push_back(added);
  }
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return {.asks_help = true};
  } catch (const CLI::ParseError& error) {
    return {.error = error.what()};
  }
  SplitWords split{.extras = app.remaining()};
  std::erase(split.extras, "--");
  std::vector<std::size_t> taken(known.size());
  for (const CLI::Option* given : app.parse_order()) {
    const std::size_t index = std::ranges::find(known, given) - known.begin();
    split.given.emplace_back(index, options.at(index).flag ? "" : given->results().at(taken[index]++));
  }
  return split;
}

}  // namespace hexfit
