// Finds a target by name.
#include "target/target.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/embedded.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace hexfit {
namespace {

bool is_chip_file(std::string_view path) {
  return path.starts_with("targets/") && !path.starts_with("targets/fitted/") && path != "targets/defaults.toml";
}

/// Without case, spacing, punctuation or the maker's name: "Snapdragon 8 Gen 3" is "8gen3".
std::string plain(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '+'; });
  for (const std::string_view brand : {"qualcomm", "snapdragon", "dragonwing", "samsung"}) {
    if (letters.starts_with(brand)) letters.erase(0, brand.size());
  }
  return letters;
}

std::optional<Target> known_as(const std::string& name, std::vector<std::string>& tried) {
  const std::string wanted = plain(name);
  for (const EmbeddedFile& file : embedded_files()) {  // A part number needs only its own file parsed.
    if (is_chip_file(file.path) && file.path == "targets/" + wanted + ".toml") {
      return parse_target(file.text, std::string(file.path));
    }
  }
  for (const Target& target : builtin_targets()) {
    const auto first = static_cast<std::ptrdiff_t>(tried.size());
    tried.insert(tried.end(), {target.name, target.title});
    tried.insert(tried.end(), target.aliases.begin(), target.aliases.end());
    if (std::any_of(tried.begin() + first, tried.end(), [&](const auto& alias) { return plain(alias) == wanted; })) {
      return target;
    }
  }
  return std::nullopt;
}

BadInput unknown_target(const std::string& name, std::vector<std::string> known) {
  // A chip that is further from the name than the name's own first half is no likely slip.
  known.push_back(name.substr(0, name.size() / 2));
  const std::string meant = nearest(name, known);
  return BadInput(fmt::format("unknown target \"{}\"", name),
                  meant == known.back()
                      ? "`hexfit targets` lists the chips that are known; describe another in a target file"
                      : fmt::format("did you mean \"{}\"? `hexfit targets` lists them all", meant));
}

}  // namespace

std::vector<Target> builtin_targets() {
  std::vector<Target> targets;
  for (const EmbeddedFile& file : embedded_files()) {
    if (is_chip_file(file.path)) targets.push_back(parse_target(file.text, std::string(file.path)));
  }
  return targets;
}

Target builtin_target(const std::string& name) {
  std::vector<std::string> known;
  if (std::optional<Target> target = known_as(name, known)) return std::move(*target);
  throw unknown_target(name, known);
}

Target find_target(const std::string& name_or_path) {
  if (!lower_case(name_or_path).ends_with(".toml") && name_or_path.find('/') == std::string::npos) {
    std::vector<std::string> known;
    if (std::optional<Target> target = known_as(name_or_path, known)) return std::move(*target);
    if (::access(name_or_path.c_str(), F_OK) != 0) throw unknown_target(name_or_path, known);
  }
  return parse_target(read_text(name_or_path, 1 << 20), name_or_path);
}

std::string full_name(const Target& target) {
  std::string part = target.name;
  for (char& letter : part) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  const bool repeats = lower_case(target.title).find(lower_case(part)) != std::string::npos;
  return repeats ? target.title : fmt::format("{} ({})", target.title, part);
}

}  // namespace hexfit
