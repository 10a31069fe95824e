#include <fmt/format.h>

#include <filesystem>

#include "app/answer/values.h"
#include "app/commands/command.h"
#include "base/output_files.h"

namespace hexfit {

std::optional<Setting> Call::find(std::string_view name) const {
  for (auto setting = settings.rbegin(); setting != settings.rend(); ++setting) {
    if (setting->name == name) return *setting;
  }
  return std::nullopt;
}

std::string Call::value(std::string_view name) const {
  const std::optional<Setting> setting = find(name);
  if (!setting) throw Bug(fmt::format("{} is read as if it were required", name));
  return setting->value;
}

Request Call::request() const { return parse_request({value("MODEL"), model_bytes}, settings); }

std::vector<std::string> Call::paths() const {
  std::vector<std::string> values;
  for (const Setting& setting : settings) {
    if (setting.name != "MODEL" || !model_bytes) values.push_back(setting.value);
  }
  return values;
}

std::optional<std::string> Call::output(std::string_view name) const {
  namespace fs = std::filesystem;
  const std::optional<Setting> setting = find(name);
  if (!setting) return std::nullopt;
  require_writable(setting->value);
  const fs::path path = setting->value;
  std::error_code ignored;
  for (const Setting& other : settings) {
    if (other.name != name && fs::is_regular_file(path, ignored) && fs::equivalent(path, other.value, ignored)) {
      throw bad_value(*setting, fmt::format("would overwrite the file given as {}", other.name), "choose another name");
    }
  }
  return setting->value;
}

}  // namespace hexfit
