// The values of options, as people type them. Each function throws BadInput, naming the option.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "app/answer/request.h"
#include "base/error.h"

namespace hexfit {

/// `--vtcm: "0" is less than one byte`.
[[nodiscard]] BadInput bad_value(const Setting& setting, std::string_view cause, std::string fix);

[[nodiscard]] std::int64_t parse_integer(const Setting& setting, std::int64_t least, std::int64_t most);
/// Finite, and at least zero. It may be followed by its `unit`.
[[nodiscard]] double parse_number(const Setting& setting, std::string_view unit = {});
/// A positive count of bytes from "8MiB", "384 KB" or "2048B"; every prefix is binary. A bare number counts `unit`s.
[[nodiscard]] std::int64_t parse_size(const Setting& setting, std::int64_t unit = 1 << 20);
/// The position of the value among `choices`, in any case.
[[nodiscard]] int parse_choice(const Setting& setting, const std::vector<std::string>& choices);

/// Splits NAME=VALUE at its last `=`, into the name and a setting that holds the value.
[[nodiscard]] std::pair<std::string, Setting> split_binding(const Setting& setting);
/// One setting for each item between the separators.
[[nodiscard]] Settings split_list(const Setting& setting, std::string_view separators = ",");

}  // namespace hexfit
