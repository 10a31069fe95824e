#include "target/builtin.h"

#include <fmt/format.h>

#include "base/embedded.h"
#include "base/ranges.h"
#include "base/toml.h"
#include "target/assumptions.h"
#include "target/target_file.h"

namespace hexfit {
namespace {

constexpr std::string_view kListedPath = "targets/listed.toml";

bool is_chip_file(std::string_view path) {
  return path.starts_with("targets/") && !path.starts_with("targets/fitted/") && path != "targets/defaults.toml" &&
         path != kListedPath;
}

/// A chip before its values are read.
struct ChipEntry {
  toml::table file;
  std::string origin;
  std::string twin;
  bool npu = true;
};

/// A section of the list, as the target file that it is short for.
ChipEntry listed_entry(std::string_view part, const toml::table& section, const toml::table& sources) {
  ChipEntry entry{.origin = std::string(kListedPath)};
  for (const auto& [key, node] : section) {
    if (key == "twin") {
      entry.twin = node.ref<std::string>();
    } else if (key == "title" || key == "aliases") {
      entry.file.insert(key, node);
    } else {
      const auto& pair = node.ref<toml::array>();
      toml::table fact = sources.at(pair.at(1).ref<std::string>()).ref<toml::table>();
      fact.insert("value", pair.at(0));
      entry.file.insert(key, std::move(fact));
    }
  }
  entry.file.insert("name", part);
  entry.file.insert("title", upper_case_part(part));  // Unless it has one.
  return entry;
}

/// The chips with files come first, so a search by id finds one of them before its twins.
const std::vector<ChipEntry>& chip_entries() {
  static const auto kEntries = [] {
    std::vector<ChipEntry> entries;
    for (const EmbeddedFile& file : embedded_files()) {
      if (is_chip_file(file.path))
        entries.push_back({.file = toml::parse(file.text), .origin = std::string(file.path)});
    }
    const toml::table list = toml::parse(embedded_text(kListedPath));
    for (const std::string_view group : {"npu", "dsp"}) {
      for (const auto& [part, section] : list.at(group).ref<toml::table>()) {
        entries.push_back(listed_entry(part.str(), section.ref<toml::table>(), list.at("sources").ref<toml::table>()));
        entries.back().npu = group == "npu";
      }
    }
    return entries;
  }();
  return kEntries;
}

ChipNames names_in(const ChipEntry& entry) {
  ChipNames names{entry.file.at("name").ref<std::string>(), entry.file.at("title").ref<std::string>()};
  if (const toml::array* aliases = entry.file["aliases"].as_array()) {
    for (const toml::node& alias : *aliases) names.push_back(alias.ref<std::string>());
  }
  return names;
}

/// Drops the defaults, which describe an NPU.
Target without_npu(Target chip, bool knows_arch) {
  chip.chip = {.arch = knows_arch ? chip.chip.arch : 0, .soc_model = chip.chip.soc_model};
  if (!knows_arch) chip.provenance["arch"] = {"unknown", "none found"};
  std::erase_if(chip.provenance, [](const auto& fact) { return fact.first != "arch" && fact.first != "soc_model"; });
  return chip;
}

}  // namespace

const std::vector<ChipNames>& builtin_names() {
  static const auto kNames = mapped(chip_entries(), names_in);
  return kNames;
}

Target builtin_chip(std::size_t index) {
  const ChipEntry& entry = chip_entries().at(index);
  Target start;
  if (!entry.twin.empty()) start = carried_over(builtin_target(entry.twin));
  if (const auto base = entry.file["base"].value<std::string>()) start = builtin_target(*base);
  Target chip = read_target(entry.file, entry.origin, std::move(start));
  return entry.npu ? chip : without_npu(std::move(chip), entry.file.contains("arch"));
}

std::optional<Target> chip_with_file(std::string_view part) {
  const std::string path = fmt::format("targets/{}.toml", part);
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path && is_chip_file(path)) return parse_target(file.text, path);
  }
  return std::nullopt;
}

std::string lack_of_npu(const Target& target) {
  if (target.chip.arch == 0) return full_name(target) + " is listed without any Hexagon NPU";
  return fmt::format("{} has a Hexagon {} DSP, without the matrix unit (HMX) of the NPUs from v68 on",
                     full_name(target), target.chip.version());
}

}  // namespace hexfit
