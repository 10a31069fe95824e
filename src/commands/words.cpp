#include "commands/words.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <map>

#include "answer/options.h"
#include "base/text.h"
#include "report/layout.h"

namespace hexfit {
namespace {

std::string overview() {
  Rows rows;
  for (const Command& command : commands()) rows.push_back({command.name, command.summary});
  return "hexfit plans a neural network for a Hexagon NPU's on-chip memory, without the device or the weights.\n\n"
         "Usage: hexfit COMMAND [OPTIONS]\n\n" +
         table(rows) +
         "\nStart with:  hexfit plan model.onnx --target \"Snapdragon 8 Gen 3\"\n"
         "`hexfit COMMAND --help` gives a command's options and examples.\n"
         "Exit codes: 0 answered, 1 a condition does not hold, 2 bad call or input, 3 answered but incomplete.\n";
}

std::string help(const Command& command) {
  std::string usage = "hexfit " + command.name;
  std::vector<std::pair<std::string, Rows>> groups{{"Options", {}}};
  for (const Option& option : command.options) {
    const std::string typed(trimmed(option.name.substr(0, option.name.find(',')) + " " + option.value));
    if (option.required || option.name[0] != '-') usage += option.required ? " " + typed : " [" + typed + "]";
    groups[0].second.push_back({typed, option.help});
  }
  groups[0].second.push_back({"--json", "Print one JSON object and nothing else"});
  for (const RequestOption& option : request_options()) {
    const bool of_model = std::string_view(option.group) == kModelGroup;
    if (command.takes == Takes::kNone || (command.takes == Takes::kModelOptions && !of_model)) continue;
    if (groups.back().first != option.group) groups.push_back({option.group, {}});
    groups.back().second.push_back({fmt::format("{} {}", option.name, option.value), option.help});
  }
  std::string text = fmt::format("{}\n\nUsage: {} [OPTIONS]\n\nExamples\n", command.summary, usage);
  for (const std::string& example : command.examples) text += fmt::format("  hexfit {}\n", example);
  for (const auto& [title, rows] : groups) text += fmt::format("\n{}\n{}", title, table(rows));
  return text;
}

const Command& command_named(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  const bool is_file = name.ends_with(".onnx") || name.ends_with(".json");
  throw BadInput(fmt::format("unknown command \"{}\"", name),
                 is_file          ? fmt::format("try `hexfit plan {}`", name)
                 : name[0] == '-' ? "put the command first: hexfit COMMAND [OPTIONS]"
                                  : fmt::format("did you mean `{}`? `hexfit --help` lists them", nearest(name, names)));
}

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  options.push_back({.name = "--json"});
  if (command.takes == Takes::kNone) return options;
  for (const RequestOption& option : request_options()) options.push_back({option.name, option.value});
  return options;
}

BadInput unexpected(const std::vector<std::string>& extras, const Command& command) {
  std::vector<std::string> names;
  for (const Option& option : options_of(command)) names.push_back(option.name.substr(0, option.name.find(',')));
  for (const std::string& word : extras) {
    if (!word.starts_with('-')) continue;
    const std::string name = word.substr(0, word.find('='));
    return BadInput(fmt::format("{} has no option {}", command.name, name),
                    fmt::format("did you mean {}? `hexfit {} --help` lists them", nearest(name, names), command.name));
  }
  return BadInput(fmt::format("unexpected word \"{}\"", extras[0]),
                  "put a value with spaces in quotes, and repeat an option for each value");
}

ParsedWords parse_options(const Command& command, std::vector<std::string> reversed_words) {
  CLI::App app;
  app.allow_extras();
  std::map<const CLI::Option*, std::pair<Option, std::size_t>> known;  // With the count of its values taken so far.
  for (const Option& option : options_of(command)) {
    const bool argument = option.name[0] != '-';
    CLI::Option* added = !argument && option.value.empty() ? app.add_flag(option.name)->disable_flag_override()
                                                           : app.add_option(option.name)->expected(1);
    if (!argument) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    known[added].first = option;
  }
  try {
    app.parse(reversed_words);
  } catch (const CLI::CallForHelp&) {
    return {.help = help(command)};
  } catch (const CLI::ParseError& error) {
    throw BadInput(error.what(), fmt::format("see `hexfit {} --help`", command.name));
  }
  std::vector<std::string> extras = app.remaining();
  std::erase(extras, "--");
  if (!extras.empty()) throw unexpected(extras, command);

  ParsedWords parsed{.command = &command};
  for (const CLI::Option* given : app.parse_order()) {
    auto& [option, taken] = known.at(given);
    const bool flag = option.name[0] == '-' && option.value.empty();
    parsed.settings.push_back({option.name.substr(0, option.name.find(',')), flag ? "" : given->results().at(taken++)});
  }
  for (const Option& option : command.options) {
    const std::string name = option.name.substr(0, option.name.find(','));
    if (option.required && !Call{parsed.settings}.find(name)) {
      throw BadInput(fmt::format("{} needs {}", command.name, trimmed(name + " " + option.value)),
                     "for example: hexfit " + command.examples.at(0));
    }
  }
  return parsed;
}

}  // namespace

ParsedWords parse_words(const std::vector<std::string>& words) {
  if (words.empty()) throw BadInput("no command was given", "try `hexfit plan model.onnx`, or `hexfit --help`");
  if (words[0] == "--version") return {.help = fmt::format("hexfit {}\n", version())};
  const bool asks_help = words[0] == "--help" || words[0] == "-h" || words[0] == "help";
  if (asks_help && words.size() == 1) return {.help = overview()};
  const Command& command = command_named(words[asks_help ? 1 : 0]);
  if (command.run == nullptr) {
    throw BadInput(fmt::format("{} has options of its own", command.name),
                   fmt::format("see `hexfit {} --help`", command.name));
  }
  if (asks_help) return {.help = help(command)};
  return parse_options(command, {words.rbegin(), words.rend() - 1});
}

}  // namespace hexfit
