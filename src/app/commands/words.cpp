// From the words of a command line to a call.
#include <fmt/format.h>

#include <algorithm>

#include "app/answer/options.h"
#include "app/commands/command.h"
#include "app/commands/option_parser.h"
#include "app/report/terminal.h"
#include "base/ranges.h"
#include "base/text.h"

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
    const std::string typed(trimmed(option.first_name() + " " + option.value));
    if (option.required || option.is_argument()) usage += option.required ? " " + typed : " [" + typed + "]";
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
  if (const Command* command = find_by(commands(), name, &Command::name)) return *command;
  const std::vector<std::string> names = mapped(commands(), &Command::name);
  const bool is_file = name.ends_with(".onnx") || name.ends_with(".json");
  throw BadInput(fmt::format("unknown command \"{}\"", name),
                 is_file          ? fmt::format("try `hexfit plan {}`", name)
                 : name[0] == '-' ? "put the command first: hexfit COMMAND [OPTIONS]"
                                  : fmt::format("did you mean `{}`? `hexfit --help` lists them", nearest(name, names)));
}

BadInput unexpected(const std::vector<std::string>& extras, const Command& command) {
  const std::vector<std::string> names = mapped(options_of(command), &Option::first_name);
  for (const std::string& word : extras) {
    if (word.starts_with("\u2013") || word.starts_with("\u2014") || word.starts_with("\u2212")) {
      return BadInput(fmt::format("\"{}\" starts with a dash from a word processor", word), "type plain hyphens: --");
    }
    if (!word.starts_with('-')) continue;
    const std::string name = word.substr(0, word.find('='));
    return BadInput(fmt::format("{} has no option {}", command.name, name),
                    fmt::format("did you mean {}? `hexfit {} --help` lists them", nearest(name, names), command.name));
  }
  return BadInput(fmt::format("unexpected word \"{}\"", extras[0]),
                  extras[0].ends_with(".onnx")
                      ? "give each model a call of its own; the times of models that take turns on the NPU add up. "
                        "`hexfit diff` compares two, and -o names a file to write"
                      : "put a value with spaces in quotes, and repeat an option for each value");
}

/// CLI11 would take the next word as the value of `--vtcm=`, and keep the `=` of `-o=FILE`.
std::vector<std::string> with_values_apart(const std::vector<std::string>& words, const std::vector<Option>& options) {
  const auto takes_value = [&](const std::string& name) {
    return std::ranges::any_of(options, [&](const Option& option) {
      return !option.value.empty() && (name == option.first_name() || option.name.ends_with("," + name));
    });
  };
  std::vector<std::string> apart;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos && takes_value(word.substr(0, equals))) {
      apart.insert(apart.end(), {word.substr(0, equals), word.substr(equals + 1)});
    } else {
      apart.push_back(word);
    }
  }
  return apart;
}

ParsedWords parse_options(const Command& command, const std::vector<std::string>& words) {
  const std::vector<Option> options = options_of(command);
  std::vector<OptionSyntax> syntax;
  syntax.reserve(options.size());
  for (const Option& option : options) syntax.push_back({option.name, !option.is_argument() && option.value.empty()});
  const SplitWords split = split_words(syntax, with_values_apart(words, options));
  if (split.asks_help) return {.help = help(command)};
  if (!split.error.empty()) {
    const bool lacks_value = split.error.ends_with(" missing");
    throw BadInput(lacks_value ? words.back() + " needs a value" : split.error,
                   fmt::format("see `hexfit {} --help`", command.name));
  }
  if (!split.extras.empty()) throw unexpected(split.extras, command);

  ParsedWords parsed{.command = &command};
  for (const auto& [index, value] : split.given) parsed.settings.push_back({options[index].first_name(), value});
  for (const Option& option : command.options) {
    const std::string name = option.first_name();
    if (option.required && !Call{parsed.settings}.find(name)) {
      throw BadInput(fmt::format("{} needs {}", command.name, trimmed(name + " " + option.value)),
                     "for example: hexfit " + command.examples.at(0));
    }
  }
  return parsed;
}

}  // namespace

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  options.push_back({.name = "--json"});
  if (command.takes == Takes::kNone) return options;
  for (const RequestOption& option : request_options()) options.push_back({option.name, option.value, option.help});
  return options;
}

ParsedWords parse_words(const std::vector<std::string>& words) {
  if (words.empty()) throw BadInput("no command was given", "try `hexfit plan model.onnx`, or `hexfit --help`");
  for (const std::string& word : words) {  // Only a program can pass one, and a path would silently end there.
    if (word.find('\0') != std::string::npos) throw BadInput(fmt::format("\"{}\" holds a NUL", printable(word)));
  }
  if (words[0] == "--version") return {.help = fmt::format("hexfit {}\n", version())};
  const bool asks_help = words[0] == "--help" || words[0] == "-h" || words[0] == "help";
  if (asks_help && words.size() == 1) return {.help = overview()};
  const Command& command = command_named(words[asks_help ? 1 : 0]);
  if (command.run == nullptr) {
    throw BadInput(fmt::format("{} has options of its own", command.name),
                   fmt::format("see `hexfit {} --help`", command.name));
  }
  if (asks_help) return {.help = help(command)};
  return parse_options(command, {words.begin() + 1, words.end()});
}

}  // namespace hexfit
