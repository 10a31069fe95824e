#include "app/study/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/answer/options.h"
#include "app/answer/values.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr std::size_t kMostPoints = 10'000;
constexpr std::string_view kBudget = "--vtcm";
// The options that may be lists.
constexpr std::array kCountOptions{"--dim", "--context", "--chunk"};
constexpr std::array kOtherOptions{"--vtcm",     "--target",  "--precision",   "--cores",
                                   "--kv-cache", "--kv-bits", "--vendor-level"};

std::optional<SweepAxis> axis_of(const Setting& setting) {
  const bool counts = contains(kCountOptions, setting.name);
  if (!counts && !contains(kOtherOptions, setting.name)) return std::nullopt;
  SweepAxis axis{.title = setting.name.substr(2)};
  Setting list = setting;
  if (setting.name == "--dim") std::tie(axis.title, list) = split_binding(setting);
  for (const Setting& item : split_list(list)) {
    if (item.value.size() == 3 && item.value[0] == '0' &&
        item.value.find_first_not_of("0123456789") == std::string::npos) {
      throw bad_value(list, "seems to have a comma between thousands", "here commas part the values: write 2048,4096");
    }
    axis.settings.push_back({setting.name, (setting.name == "--dim" ? axis.title + "=" : "") + item.value});
    if (counts) axis.sizes.push_back(parse_integer(item, 0, kMaxElements));
    if (setting.name == kBudget) axis.sizes.push_back(parse_size(item));
    axis.labels.push_back(setting.name == kBudget ? format_bytes(axis.sizes.back()) : item.value);
  }
  return axis;
}

bool is_budget(const SweepAxis& axis) { return axis.settings[0].name == kBudget; }

}  // namespace

std::size_t SweepGrid::points() const {
  std::size_t count = 1;
  for (const SweepAxis& axis : axes) count = std::min(count * axis.labels.size(), kMostPoints + 1);
  return count;
}

std::vector<std::size_t> SweepGrid::position(std::size_t point) const {
  std::vector<std::size_t> at(axes.size());
  for (std::size_t i = axes.size(); i-- > 0; point /= axes[i].labels.size()) at[i] = point % axes[i].labels.size();
  return at;
}

Settings SweepGrid::settings(std::size_t point) const {
  Settings all = fixed;
  const std::vector<std::size_t> at = position(point);
  for (std::size_t i = 0; i < axes.size(); ++i) all.push_back(axes[i].settings[at[i]]);
  return all;
}

std::string SweepGrid::series_name(std::size_t point) const {
  const std::vector<std::size_t> at = position(point);
  std::string name;
  for (std::size_t i = 0; i + 1 < axes.size(); ++i) {
    name += fmt::format("{}{} {}", i == 0 ? "" : ", ", axes[i].title, axes[i].labels[at[i]]);
  }
  return name;
}

SweepGrid parse_sweep(const Settings& settings) {
  SweepGrid sweep;
  for (const Setting& setting : settings) {
    if (std::optional<SweepAxis> axis = axis_of(setting)) {
      std::erase_if(sweep.axes, [&](const SweepAxis& earlier) {
        return earlier.title == axis->title && earlier.settings[0].name == setting.name;
      });
      sweep.axes.push_back(std::move(*axis));
    } else if (std::ranges::any_of(request_options(),
                                   [&](const auto& option) { return setting.name == option.name; })) {
      sweep.fixed.push_back(setting);
    }
  }
  const auto is_list = [](const SweepAxis& axis) { return axis.labels.size() > 1; };
  const bool any_list = std::ranges::any_of(sweep.axes, is_list);
  const auto is_fixed = [&](const SweepAxis& axis) { return any_list ? !is_list(axis) : !is_budget(axis); };
  for (const SweepAxis& axis : sweep.axes) {
    if (is_fixed(axis)) sweep.fixed.push_back(axis.settings[0]);
  }
  std::erase_if(sweep.axes, is_fixed);
  if (sweep.axes.empty()) sweep.axes.push_back(*axis_of({std::string(kBudget), "1,2,4,8"}));
  std::ranges::stable_sort(sweep.axes, {},
                           [](const SweepAxis& axis) { return is_budget(axis) ? 2 : !axis.sizes.empty(); });
  if (sweep.points() > kMostPoints) {
    throw BadInput(fmt::format("the sweep has more points than the limit of {}", kMostPoints), "shorten the lists");
  }
  return sweep;
}

std::optional<std::size_t> spill_onset(const SweepAxis& axis, const std::vector<std::optional<bool>>& spills) {
  std::optional<std::size_t> onset;
  for (std::size_t i = 0; i < axis.sizes.size(); ++i) {
    if (!spills[i].value_or(false)) continue;
    if (!onset || (axis.sizes[i] > axis.sizes[*onset]) == is_budget(axis)) onset = i;
  }
  return onset;
}

}  // namespace hexfit
