// The chips that the build embeds: a file for each well-documented one, and targets/listed.toml for the rest.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/names.h"
#include "target/target.h"

namespace hexfit {

/// Of every chip, with or without an NPU.
[[nodiscard]] const std::vector<ChipNames>& builtin_names();
/// By its index in `builtin_names()`.
[[nodiscard]] Target builtin_chip(std::size_t index);
/// The chip with a file of this name, for which no other file needs parsing.
[[nodiscard]] std::optional<Target> chip_with_file(std::string_view part);

/// A chip without one has only its names, `arch` (0 if unknown) and `soc_model`.
[[nodiscard]] inline bool has_npu(const Target& target) { return target.chip.cores > 0; }
/// Why such a chip cannot be planned for.
[[nodiscard]] std::string lack_of_npu(const Target& target);

/// As `find_target`, but also a chip without an NPU.
[[nodiscard]] Target find_any_chip(const std::string& name_or_path);

}  // namespace hexfit
