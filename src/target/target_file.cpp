// Reads and writes target files.
#include "target/target_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/embedded.h"
#include "base/error.h"
#include "base/text.h"
#include "base/toml.h"
#include "target/keys.h"

namespace hexfit {
namespace {

constexpr int kFormat = 1;
constexpr std::array<std::string_view, 5> kHeaderKeys{"format", "base", "name", "title", "aliases"};
constexpr std::array<std::string_view, 5> kBases{"published", "derived", "fitted", "assumed", "unknown"};

BadInput fault(const toml::node& node, const std::string& origin, const std::string& cause, std::string fix) {
  return BadInput(fmt::format("{}, line {}: {}", origin, node.source().begin.line, cause), std::move(fix));
}

std::string suggestion(std::string_view word, const std::vector<std::string>& choices) {
  return fmt::format("did you mean {}? Use one of {}", nearest(word, choices), fmt::join(choices, ", "));
}

toml::table parse_toml(std::string_view text, const std::string& origin) {
  // The parser recurses once for each part of a dotted key.
  constexpr std::ptrdiff_t kMostDots = 5000;
  if (std::count(text.begin(), text.end(), '.') > kMostDots) {
    throw BadInput(origin + " is too large for a target file", "start from `hexfit targets sm8650 --toml`");
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw BadInput(
        fmt::format("{}, line {}: not valid TOML: {}", origin, error.source().begin.line, error.description()),
        "start from `hexfit targets sm8650 --toml`");
  }
}

std::string read_string(const toml::node& node, std::string_view key, const std::string& origin) {
  if (!node.is_string()) throw fault(node, origin, fmt::format("{} is not text", key), "put it in double quotes");
  return printable(node.as_string()->get());
}

double read_value(const toml::node& node, const std::string& key, const std::string& origin) {
  const TargetKey& rule = target_keys().at(key);
  if (rule.flag) {
    if (!node.is_boolean()) throw fault(node, origin, key + " is not a flag", "write true or false");
    return node.as_boolean()->get() ? 1 : 0;
  }
  double value = node.is_number() ? node.value_or(std::nan("")) : std::nan("");
  if (key == "arch" && node.is_string()) {
    const std::string text = lower_case(node.as_string()->get());
    char* end = nullptr;
    value = std::strtod(text.c_str() + (text.starts_with('v') ? 1 : 0), &end);
    if (*end != '\0') value = std::nan("");
  }
  if (std::isfinite(value) && value >= rule.least && value <= rule.most &&
      (!rule.whole || value == std::floor(value))) {
    return value;
  }
  throw fault(node, origin,
              fmt::format("{} must be a {}number from {} to {}{}", key, rule.whole ? "whole " : "", rule.least,
                          rule.most, node.is_string() && key != "arch" ? ", without quotes or a unit" : ""),
              fmt::format("write, say, {} = {} ({})", key, spell_value(key, rule.default_value), rule.about));
}

void read_fact(const toml::node& node, const std::string& key, const std::string& origin, Target& target) {
  Provenance fact{.basis = "assumed", .source = printable(origin)};
  const toml::node* value = node.is_table() ? nullptr : &node;
  if (const toml::table* table = node.as_table()) {
    for (const auto& [field, entry] : *table) {
      if (field == "value") {
        value = &entry;
      } else if (field == "basis" || field == "source") {
        (field == "basis" ? fact.basis : fact.source) = read_string(entry, field.str(), origin);
      } else {
        throw fault(entry, origin, fmt::format("unknown key {}.{}", key, field.str()),
                    suggestion(field.str(), {"value", "basis", "source"}));
      }
    }
  }
  if (value == nullptr) {
    throw fault(node, origin, key + " has no value",
                "write a bare number, or { value = ..., basis = ..., source = ... }");
  }
  target_keys().at(key).set(target, read_value(*value, key, origin));
  if (std::ranges::count(kBases, fact.basis) == 0) {
    throw fault(node, origin, fmt::format("unknown basis \"{}\"", fact.basis),
                suggestion(fact.basis, {kBases.begin(), kBases.end()}));
  }
  target.provenance[key] = std::move(fact);
}

/// The keys whose names start with this section's.
std::vector<std::string> keys_of_section(const std::string& section) {
  std::vector<std::string> keys;
  for (const auto& entry : target_keys()) {
    if (entry.first.starts_with(section + ".")) keys.push_back(entry.first);
  }
  return keys;
}

BadInput unknown_key(const toml::node& node, const std::string& key, const std::string& origin) {
  if (const std::vector<std::string> inside = keys_of_section(key); !inside.empty()) {
    return fault(node, origin, key + " is a section, not a value",
                 fmt::format("write [{}] above its keys, or name one, such as {}", key, inside[0]));
  }
  std::vector<std::string> known(kHeaderKeys.begin(), kHeaderKeys.end());
  for (const auto& entry : target_keys()) known.push_back(entry.first);
  // A key written below the wrong [section] falls into it, which is easy to miss.
  const std::string leaf = key.substr(key.rfind('.') + 1);
  if (std::ranges::count(known, leaf) > 0) {
    return fault(node, origin, "unknown key " + key, fmt::format("move {} above the first [section]", leaf));
  }
  const auto elsewhere = std::ranges::find_if(known, [&](const auto& name) { return name.ends_with("." + leaf); });
  const std::string meant = nearest(key, known);
  return fault(node, origin, "unknown key " + key,
               fmt::format("did you mean {}? `hexfit targets sm8650` lists every key",
                           elsewhere == known.end() || meant.ends_with("." + leaf) ? meant : *elsewhere));
}

/// A table that is empty would otherwise pass under any name.
void check_section(const toml::node& node, const std::string& name, const std::string& origin) {
  if (!node.as_table()->empty() || !keys_of_section(name).empty()) return;
  std::vector<std::string> sections;
  for (const auto& [key, rule] : target_keys()) {
    if (const std::size_t dot = key.rfind('.'); dot != std::string::npos) sections.push_back(key.substr(0, dot));
  }
  throw fault(node, origin, fmt::format("unknown section [{}]", name),
              fmt::format("did you mean [{}]?", nearest(name, sections)));
}

void read_facts(const toml::table& table, const std::string& prefix, const std::string& origin, Target& target) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (std::find(kHeaderKeys.begin(), kHeaderKeys.end(), key) != kHeaderKeys.end()) continue;
    if (target_keys().contains(key)) {
      read_fact(node, key, origin, target);
    } else if (node.is_table() && !node.as_table()->contains("value")) {
      check_section(node, key, origin);
      read_facts(*node.as_table(), key + ".", origin, target);
    } else {
      throw unknown_key(node, key, origin);
    }
  }
}

/// The defaults, under what the project's scripts fitted: for all chips, for this version, and for this chip.
void fill_defaults(Target& target) {
  static const auto kFitted = [] {
    std::vector<std::pair<std::string, toml::table>> files;
    for (const EmbeddedFile& file : embedded_files()) {
      const std::string path(file.path);
      if (path.starts_with("targets/fitted/")) files.emplace_back(path, parse_toml(file.text, path));
    }
    return files;
  }();
  Target defaults;
  for (const auto& [key, rule] : target_keys()) {
    rule.set(defaults, rule.default_value);
    defaults.provenance[key] = rule.default_provenance;
  }
  const std::string version = (target.provenance.contains("arch") ? target : defaults).chip.version();
  for (const std::string& section : {std::string("all"), version, target.name}) {
    for (const auto& [path, file] : kFitted) {
      if (const toml::table* values = file[section].as_table()) read_facts(*values, "", path, defaults);
    }
  }
  for (const auto& [key, rule] : target_keys()) {
    if (!target.provenance.contains(key)) rule.set(target, rule.get(defaults));
  }
  target.provenance.merge(defaults.provenance);
}

/// A file that sets a rule of the forecast, and does not know the one that now goes with it, means its own alone.
void neutralise_unset_rules(const toml::table& file, const std::string& origin, Target& target) {
  for (const auto& [own, key, neutral] : {std::tuple{"forecast.overflow_exponent", "forecast.waiting_exponent", 0.0},
                                          std::tuple{"forecast.overflow_limit", "forecast.waiting_limit", 1e6},
                                          std::tuple{"forecast.spill_gain", "forecast.least_spill_scale", 0.0}}) {
    if (!file.at_path(own) || file.at_path(key)) continue;
    target_keys().at(key).set(target, neutral);
    target.provenance[key] = {.basis = "assumed", .source = printable(origin)};
  }
}

void check_format(const toml::table& file, const std::string& origin) {
  const toml::node* format = file.get("format");
  if (format == nullptr) return;
  const std::int64_t version = format->value_exact<std::int64_t>().value_or(0);
  if (version < 1) {
    throw fault(*format, origin, "format must be a whole number from 1 up, without quotes",
                fmt::format("write format = {}", kFormat));
  }
  if (version > kFormat) {
    throw fault(*format, origin,
                fmt::format("it is a target of format {}, newer than this hexfit, which reads up to format {}", version,
                            kFormat),
                "upgrade hexfit");
  }
}

Target read_base(const toml::table& file, const std::string& origin) {
  const toml::node* base = file.get("base");
  if (base == nullptr) return {};
  try {
    return builtin_target(read_string(*base, "base", origin));
  } catch (const BadInput& error) {
    throw fault(*base, origin, fmt::format("base must name a built-in target: {}", error.what()), error.fix());
  }
}

void read_names(const toml::table& file, const std::string& origin, Target& target) {
  const std::string file_name = origin.substr(origin.rfind('/') + 1);
  const auto text = [&](std::string_view key, const std::string& fallback) {
    return file.contains(key) ? read_string(*file.get(key), key, origin) : fallback;
  };
  target.name = text("name", printable(file_name.substr(0, file_name.rfind('.'))));
  target.title = text("title", target.name);
  target.aliases.clear();
  const toml::node* aliases = file.get("aliases");
  if (aliases == nullptr) return;
  if (!aliases->is_array())
    throw fault(*aliases, origin, "aliases is not a list", "write aliases = [\"one\", \"two\"]");
  for (const toml::node& alias : *aliases->as_array()) target.aliases.push_back(read_string(alias, "an alias", origin));
}

void check_block(const BlockFormat& block, const std::string& origin) {
  const std::int64_t column = block.height * block.channels * 4;
  if (block.blocked && block.bytes % column != 0) {
    throw BadInput(fmt::format("{}: a block of {} bytes holds no whole number of columns of {} x {} 32-bit values",
                               origin, block.bytes, block.height, block.channels),
                   fmt::format("make layout.block_bytes a multiple of {}, or set layout.blocked = false", column));
  }
}

std::string in_quotes(const std::string& text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value<std::string>(text), toml::format_flags::allow_unicode_strings);
  return stream.str();
}

}  // namespace

Target parse_target(std::string_view toml, const std::string& origin) {
  const toml::table file = parse_toml(toml, origin);
  if (file.empty()) throw BadInput(origin + " holds no values", "start from `hexfit targets sm8650 --toml`");
  check_format(file, origin);
  return read_target(file, origin, read_base(file, origin));
}

Target read_target(const toml::table& file, const std::string& origin, Target target) {
  read_names(file, origin, target);
  read_facts(file, "", origin, target);
  neutralise_unset_rules(file, origin, target);
  fill_defaults(target);
  check_block(target.chip.block, origin);
  return target;
}

std::string to_toml(const Target& target) {
  std::string aliases;
  for (const std::string& alias : target.aliases) aliases += (aliases.empty() ? "" : ", ") + in_quotes(alias);
  std::string text = fmt::format("format = {}\nname = {}\ntitle = {}\naliases = [{}]\n\n", kFormat,
                                 in_quotes(target.name), in_quotes(target.title), aliases);
  for (const auto& [key, rule] : target_keys()) {
    const Provenance& fact = target.provenance.at(key);
    text += fmt::format("{} = {{ value = {}, basis = {}, source = {} }}\n", key, spell_value(key, rule.get(target)),
                        in_quotes(fact.basis), in_quotes(fact.source));
  }
  return text;
}

}  // namespace hexfit
