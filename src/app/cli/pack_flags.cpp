#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>
#include <vector>

#include "app/answer/values.h"
#include "app/cli/pack_command.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit::cli {
namespace {

std::int64_t parse_count(const Setting& setting) { return parse_integer(setting, 0, INT64_MAX); }

// Plain digits are read exactly, and may be 0.
std::int64_t parse_capacity(const Setting& setting) {
  const bool plain = setting.value.find_first_not_of("0123456789") == std::string::npos;
  return plain ? parse_count(setting) : parse_size(setting, 1);
}

std::optional<std::chrono::duration<double>> parse_timeout(const Setting& setting) {
  using Unit = std::pair<std::string_view, double>;
  constexpr auto kSeconds =
      std::to_array<Unit>({{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"", 1}, {"m", 60}, {"h", 3600}});
  if (setting.value == "inf") return std::nullopt;
  std::string_view text = setting.value;
  double seconds = 0;
  do {
    double number = -1;
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
    const auto* unit = std::ranges::find(kSeconds, text.substr(0, text.find_first_of("0123456789.")), &Unit::first);
    if (!(number >= 0) || unit == kSeconds.end()) {
      throw bad_value(setting, "is not a time", "write it like 30s, 500ms or 1m30s");
    }
    text.remove_prefix(unit->first.size());
    seconds += number * unit->second;
  } while (!text.empty());
  return std::chrono::duration<double>(seconds);
}

bool parse_truth(const Setting& setting) {
  const std::string word = lower_case(setting.value);
  if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return true;
  if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0") return false;
  throw bad_value(setting, "is neither true nor false", "leave out the value to turn it on");
}

struct Flag {
  std::string_view name;
  void (*set)(PackFlags&, const Setting&) = nullptr;  // Of a flag that takes a value.
  bool PackFlags::* toggle = nullptr;                 // With neither, it is a switch that is ignored.
};

constexpr auto kFlags = std::to_array<Flag>({
    {"input", [](PackFlags& flags, const Setting& s) { flags.input = s.value; }},
    {"output", [](PackFlags& flags, const Setting& s) { flags.output = s.value; }},
    {"o", [](PackFlags& flags, const Setting& s) { flags.output = s.value; }},
    {"svg", [](PackFlags& flags, const Setting& s) { flags.svg = s.value; }},
    {"capacity", [](PackFlags& flags, const Setting& s) { flags.capacity = parse_capacity(s); }},
    {"timeout", [](PackFlags& flags, const Setting& s) { flags.timeout = parse_timeout(s); }},
    {"steps", [](PackFlags& flags, const Setting& s) { flags.steps = parse_count(s); }},
    {"threads", [](PackFlags& flags, const Setting& s) { flags.threads = parse_integer(s, 0, 1024); }},
    {"preordering_heuristics", [](PackFlags& /*flags*/, const Setting& /*s*/) {}},
    {"minimize_capacity", nullptr, &PackFlags::minimize_capacity},
    {"validate", nullptr, &PackFlags::validate},
    {"print_solution", nullptr, &PackFlags::print_solution},
    {"json", nullptr, &PackFlags::json},
    {"baseline", nullptr, &PackFlags::baseline},
    {"help", nullptr, &PackFlags::help},
    {"helpfull", nullptr, &PackFlags::help},
    {"h", nullptr, &PackFlags::help},
    {"canonical_only"},
    {"section_inference"},
    {"dynamic_ordering"},
    {"check_dominance"},
    {"unallocated_floor"},
    {"static_preordering"},
    {"dynamic_decomposition"},
    {"monotonic_floor"},
    {"hatless_pruning"},
});

BadInput unknown_flag(std::string_view name) {
  std::vector<std::string> names;
  for (const Flag& flag : kFlags) {
    if (flag.name.size() > 1) names.emplace_back(flag.name);
  }
  return BadInput(fmt::format("unknown flag --{}", printable(name)),
                  fmt::format("did you mean --{}? --help lists them all", nearest(name, names)));
}

// Applies the flag at the front of `words`, and returns how many words it used.
std::size_t apply_flag(std::span<const std::string_view> words, PackFlags& flags) {
  const std::string_view word = words[0].substr(words[0].starts_with("--") ? 2 : 1);
  const std::size_t equals = word.find('=');
  const bool has_value = equals != std::string_view::npos;
  std::string name(word.substr(0, equals));
  std::ranges::replace(name, '-', '_');
  Setting setting{"--" + name, std::string(has_value ? word.substr(equals + 1) : "")};

  const bool negated = !has_value && name.starts_with("no");
  const Flag* flag = find_by(kFlags, std::string_view(name).substr(negated ? 2 : 0), &Flag::name);
  if (!flag || (negated && flag->set)) throw unknown_flag(name);
  if (!flag->set) {
    const bool value = has_value ? parse_truth(setting) : !negated;
    if (flag->toggle) flags.*flag->toggle = value;
    return 1;
  }
  if (!has_value && (words.size() < 2 || words[1].starts_with("--"))) {
    throw BadInput(fmt::format("--{} needs a value", name));
  }
  if (!has_value) setting.value = words[1];
  flag->set(flags, setting);
  return has_value ? 1 : 2;
}

}  // namespace

PackFlags parse_pack_flags(std::span<const std::string_view> words) {
  PackFlags flags;
  while (!words.empty()) {
    if (words[0].starts_with('-') && words[0] != "-") {
      words = words.subspan(words[0] == "--" ? 1 : apply_flag(words, flags));
    } else if (flags.input.empty()) {
      flags.input = words[0];
      words = words.subspan(1);
    } else {
      throw BadInput(fmt::format(R"(unexpected word "{}")", printable(words[0])), "name an output with --output=FILE");
    }
  }
  if (flags.input.empty() && !flags.help) throw BadInput("no input file", "pass --input=FILE.csv, or see --help");
  if (flags.json && flags.print_solution) throw BadInput("--json and --print_solution both use standard output");
  return flags;
}

}  // namespace hexfit::cli
