#include "app/answer/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/text.h"

namespace hexfit {
namespace {

/// Reads a number from the front of `text`, and leaves the rest.
template <typename Number>
std::optional<Number> take_number(std::string_view& text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  text = trimmed(text.substr(end - text.data()));
  return number;
}

std::optional<double> unit_bytes(const std::string& unit) {
  if (unit == "b" || unit == "bytes") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib"))
    return std::nullopt;
  return std::ldexp(1, 10 * static_cast<int>(power + 1));
}

}  // namespace

BadInput bad_value(const Setting& setting, std::string_view cause, std::string fix) {
  return BadInput(fmt::format("{}: \"{}\" {}", setting.name, printable(setting.value), cause), std::move(fix));
}

std::int64_t parse_integer(const Setting& setting, std::int64_t least, std::int64_t most) {
  std::string_view text = setting.value;
  const auto number = take_number<std::int64_t>(text);
  if (number && text.empty() && *number >= least && *number <= most) return *number;
  throw bad_value(setting, number && text.empty() ? "is out of range" : "is not a whole number",
                  fmt::format("give a whole number from {} to {}", least, most));
}

double parse_number(const Setting& setting, std::string_view unit) {
  std::string_view text = setting.value;
  const auto number = take_number<double>(text);
  if (number && (text.empty() || lower_case(text) == unit) && *number >= 0) return *number;
  throw bad_value(setting, "is not a number of 0 or more", fmt::format("write it like 12 or 0.5{}", unit));
}

std::int64_t parse_size(const Setting& setting, std::int64_t unit) {
  constexpr const char* kFix = "write a size like 8MiB, 8MB, 384KiB or 2048B";
  std::string_view text = setting.value;
  const auto number = take_number<double>(text);
  const std::optional<double> scale = text.empty() ? static_cast<double>(unit) : unit_bytes(lower_case(text));
  if (!number || !scale) throw bad_value(setting, "is not a size", kFix);
  const double bytes = *number * *scale;
  if (bytes < 1) throw bad_value(setting, "is less than one byte", kFix);
  if (bytes > std::ldexp(1, 60)) throw bad_value(setting, "is too large", kFix);
  return std::llround(bytes);
}

int parse_choice(const Setting& setting, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), lower_case(trimmed(setting.value)));
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  throw bad_value(setting, "is not one of its values", fmt::format("choose from {}", fmt::join(choices, ", ")));
}

std::pair<std::string, Setting> split_binding(const Setting& setting) {
  const std::size_t equals = setting.value.rfind('=');
  const std::string name(trimmed(std::string_view(setting.value).substr(0, equals)));
  if (equals == std::string::npos || name.empty()) {
    throw bad_value(setting, "is not of the form NAME=VALUE", fmt::format("write {} NAME=VALUE", setting.name));
  }
  return {name, {fmt::format("{} {}", setting.name, printable(name)), setting.value.substr(equals + 1)}};
}

Settings split_list(const Setting& setting, std::string_view separators) {
  Settings items;
  for (std::size_t first = 0; first <= setting.value.size();) {
    const std::size_t end = std::min(setting.value.find_first_of(separators, first), setting.value.size());
    items.push_back({setting.name, std::string(trimmed(std::string_view(setting.value).substr(first, end - first)))});
    first = end + 1;
  }
  return items;
}

}  // namespace hexfit
