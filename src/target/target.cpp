// Finds a target by name.
#include "target/target.h"

#include <fmt/format.h>
#include <unistd.h>

#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "target/builtin.h"
#include "target/names.h"

namespace hexfit {
namespace {

std::optional<Target> known_as(const std::string& name) {
  if (std::optional<Target> target = chip_with_file(plain_name(name))) return target;
  if (const auto chip = chip_named(name, builtin_names())) return builtin_chip(*chip);
  return std::nullopt;
}

Target described_by(const std::string& text) {
  if (const auto chip = chip_described(text, builtin_names())) return builtin_chip(*chip);
  const std::optional<std::string> meant = name_meant(text, builtin_names());
  throw BadInput(fmt::format("unknown target \"{}\"", text),
                 meant ? fmt::format("did you mean \"{}\"? `hexfit targets` lists them all", *meant)
                       : "`hexfit targets` lists the chips that are known; describe another in a target file");
}

Target with_npu(Target target) {
  if (has_npu(target)) return target;
  throw BadInput(lack_of_npu(target) + ", so hexfit cannot plan for it",
                 "run the model on its CPU, GPU or DSP with other tools, or choose a chip from `hexfit targets`");
}

}  // namespace

std::vector<Target> builtin_targets() {
  std::vector<Target> targets;
  for (std::size_t i = 0; i < builtin_names().size(); ++i) {
    if (Target chip = builtin_chip(i); has_npu(chip)) targets.push_back(std::move(chip));
  }
  return targets;
}

Target builtin_target(const std::string& name) {
  std::optional<Target> target = known_as(name);
  return with_npu(target ? std::move(*target) : described_by(name));
}

Target find_any_chip(const std::string& name_or_path) {
  if (!lower_case(name_or_path).ends_with(".toml") && name_or_path.find('/') == std::string::npos) {
    if (std::optional<Target> target = known_as(name_or_path)) return std::move(*target);
    if (::access(name_or_path.c_str(), F_OK) != 0) return described_by(name_or_path);
  }
  return parse_target(read_text(name_or_path, 1 << 20), name_or_path);
}

Target find_target(const std::string& name_or_path) { return with_npu(find_any_chip(name_or_path)); }

std::string full_name(const Target& target) {
  const bool repeats = lower_case(target.title).find(lower_case(target.name)) != std::string::npos;
  return repeats ? target.title : fmt::format("{} ({})", target.title, upper_case_part(target.name));
}

}  // namespace hexfit
