// Matches what people type to the names of chips and devices.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hexfit {

/// Every name of one chip: its part number, its title and its aliases.
using ChipNames = std::vector<std::string>;

/// Without case, spacing, punctuation or brands: "Snapdragon(R) 8+ Gen 1" is "8plusgen1".
[[nodiscard]] std::string plain_name(std::string_view name);

/// "SM8650".
[[nodiscard]] std::string upper_case_part(std::string_view part);

/// The index of the chip that has this name.
[[nodiscard]] std::optional<std::size_t> chip_named(std::string_view name, std::span<const ChipNames> chips);

/// The index of the chip whose part number stands in a longer description: with a grade, as in "SM8750-3-AB"; beside
/// another of its names; or in the name that Windows gives a processor.
[[nodiscard]] std::optional<std::size_t> chip_described(std::string_view text, std::span<const ChipNames> chips);

/// The name of which this one may be a misspelling. It has the same digits, as another number is another chip.
[[nodiscard]] std::optional<std::string> name_meant(std::string_view name, std::span<const ChipNames> chips);

}  // namespace hexfit
