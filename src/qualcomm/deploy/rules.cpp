#include "qualcomm/deploy/rules.h"

#include "base/embedded.h"
#include "base/toml.h"

namespace hexfit {
namespace {

template <typename T>
T value_at(const toml::table& table, const std::string& path) {
  if (const std::optional<T> value = table.at_path(path).value<T>()) return *value;
  throw Bug("qualcomm/deploy/rules.toml lacks " + path);
}

const toml::array& array_at(const toml::table& table, std::string_view path) {
  if (const toml::array* array = table.at_path(path).as_array()) return *array;
  throw Bug("qualcomm/deploy/rules.toml lacks " + std::string(path));
}

ProviderRules::Types names_at(const toml::table& table, const std::string& path) {
  ProviderRules::Types names;
  for (const toml::node& name : array_at(table, path)) names.insert(names.end(), name.value_or(std::string()));
  return names;
}

ProviderRules read_rules() {
  const toml::table file = toml::parse(embedded_text("src/qualcomm/deploy/rules.toml"));
  return {.named_archs = names_at(file, "named_archs"),
          .hard_to_tile = names_at(file, "hard_to_tile"),
          .slow_at_high_rank = names_at(file, "rank.slow"),
          .high_rank = value_at<int>(file, "rank.high"),
          .cap_bytes = value_at<std::int64_t>(file, "size.cap_kib") * 1024,
          .later_cap_bytes = value_at<std::int64_t>(file, "size.later_cap_kib") * 1024,
          .later_release = value_at<std::string>(file, "size.later_release"),
          .harmless_overflow = names_at(file, "fp16.harmless"),
          .squares = names_at(file, "fp16.squares"),
          .sums = names_at(file, "fp16.sums")};
}

}  // namespace

const ProviderRules& provider_rules() {
  static const ProviderRules kRules = read_rules();
  return kRules;
}

}  // namespace hexfit
