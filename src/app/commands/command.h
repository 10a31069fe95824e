// What a command is: its words, and a function from a call to a reply. To add one, write a file here that returns
// its Command, and give it a row in table.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/answer/request.h"
#include "base/json.h"
#include "base/output_files.h"
#include "hexfit/hexfit.h"

namespace hexfit {

struct Call {
  Settings settings;                                      ///< In the order given. Arguments go by their names: "MODEL".
  std::shared_ptr<const std::string> model_bytes;         ///< Of MODEL or A, if that is in memory.
  std::shared_ptr<const std::string> second_model_bytes;  ///< Of B.
  bool keeps_page = false;  ///< If --html is not given, its `output` is the empty path, which stays in memory.

  /// The last value given.
  [[nodiscard]] std::optional<Setting> find(std::string_view name) const;
  /// The same, for a required option or argument.
  [[nodiscard]] std::string value(std::string_view name) const;
  /// For a command with a MODEL.
  [[nodiscard]] Request request() const;
  /// The path given to an option that names a file to write, if any; "-" is standard output. Throws BadInput, before
  /// any long work, if it cannot be written or is an input; reading it later in the call throws too.
  [[nodiscard]] std::optional<std::string> output(std::string_view name) const;
};

/// A command that has no answer throws BadInput or Unmet instead.
struct Reply {
  std::string text;
  Json json;
  bool complete = true;           ///< Otherwise exit code 3.
  std::optional<Unmet> unmet;     ///< A condition that fails although there is an answer to show: exit code 1.
  std::vector<OutputFile> files;  ///< To be written, all or none.
};

struct Option {
  /// "--csv"; or "MODEL" for an argument. With a short form, "-o,--output": it then goes by its first name.
  std::string name;
  std::string value;  ///< What help calls the value; empty for a flag or an argument.
  std::string help;
  bool required = false;

  [[nodiscard]] std::string first_name() const { return name.substr(0, name.find(',')); }
  [[nodiscard]] bool is_argument() const { return name[0] != '-'; }
};

/// Which of a request's options a command's help shows. With any, it accepts them all.
enum class Takes : std::uint8_t { kNone, kModelOptions, kAllOptions };

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;  ///< Each without the leading "hexfit".
  std::vector<Option> options;        ///< Its own; every command has --json too.
  Takes takes = Takes::kNone;
  Reply (*run)(const Call& call) = nullptr;
};

[[nodiscard]] inline Option model_argument() {
  return {"MODEL", "", "An ONNX file, or the config.json of a Llama-style decoder", true};
}

/// Protects the files of --target and --encodings, which a command may read late or never.
void protect_named_files(const Settings& settings);

/// In the order in which help lists them.
[[nodiscard]] const std::vector<Command>& commands();

/// All that it accepts: its own, --json, and those of a request.
[[nodiscard]] std::vector<Option> options_of(const Command& command);

struct ParsedWords {
  const Command* command = nullptr;  ///< Null if the words ask for help or the version.
  Settings settings;
  std::string help;
};

/// Throws BadInput for an unknown command or option, suggesting the nearest, and for a missing or extra word.
[[nodiscard]] ParsedWords parse_words(const std::vector<std::string>& words);

}  // namespace hexfit
