#include <fmt/format.h>

#include "app/commands/command.h"
#include "base/call_files.h"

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

std::optional<std::string> Call::output(std::string_view name) const {
  const std::optional<Setting> setting = find(name);
  if (!setting && keeps_page && name == "--html") return "";
  if (!setting) return std::nullopt;
  std::string path = setting->value == "-" ? "/dev/stdout" : setting->value;
  require_writable(path);
  declare_output(path);
  return path;
}

void protect_named_files(const Settings& settings) {
  std::error_code ignored;
  for (const auto& [name, value] : settings) {
    if ((name == "--target" || name == "--encodings") && std::filesystem::exists(value, ignored)) protect_input(value);
  }
}

}  // namespace hexfit
