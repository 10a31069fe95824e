#include "qualcomm/deploy/rules.h"

#include "base/embedded.h"
#include "target/toml.h"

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

template <typename List = ProviderRules::Types>
List names_at(const toml::table& table, const std::string& path) {
  List names;
  for (const toml::node& name : array_at(table, path)) names.insert(names.end(), name.value_or(std::string()));
  return names;
}

ProviderRules read_rules() {
  const toml::table file = toml::parse(embedded_text("src/qualcomm/deploy/rules.toml"));
  ProviderRules rules{.release = value_at<std::string>(file, "release"),
                      .as_of = value_at<std::string>(file, "as_of"),
                      .named_archs = names_at(file, "named_archs"),
                      .supported = names_at(file, "operators.seen"),
                      .absent = names_at(file, "operators.absent"),
                      .wrappers = names_at(file, "operators.wrappers"),
                      .hard_to_tile = names_at(file, "operators.hard_to_tile"),
                      .no_block_weights = names_at(file, "operators.no_block_weights"),
                      .wide_weights = names_at(file, "operators.wide_weights"),
                      .wide_weights_arch = value_at<int>(file, "operators.wide_weights_arch"),
                      .most_rank = value_at<int>(file, "rank.most"),
                      .rank_rewritten = names_at(file, "rank.rewritten"),
                      .slow_at_most_rank = names_at(file, "rank.slow_at_most"),
                      .cap_bytes = value_at<std::int64_t>(file, "size.cap_kib") * 1024,
                      .later_cap_bytes = value_at<std::int64_t>(file, "size.later_cap_kib") * 1024,
                      .later_release = value_at<std::string>(file, "size.later_release"),
                      .harmless_overflow = names_at(file, "fp16.harmless"),
                      .squares = names_at(file, "fp16.squares"),
                      .sums = names_at(file, "fp16.sums")};
  rules.supported.merge(names_at(file, "operators.assumed"));
  for (const toml::node& entry : array_at(file, "fusion")) {
    const toml::table& fusion = *entry.as_table();
    rules.fusions.push_back({value_at<std::string>(fusion, "operator"), names_at(fusion, "after"),
                             names_at<std::vector<std::string>>(fusion, "before")});
  }
  for (const auto& entry : *file.at_path("rank.range").as_table()) {
    const std::string type(entry.first.str());
    rules.rank_ranges[type] = {value_at<int>(file, "rank.range." + type + "[0]"),
                               value_at<int>(file, "rank.range." + type + "[1]")};
  }
  return rules;
}

}  // namespace

const ProviderRules& provider_rules() {
  static const ProviderRules kRules = read_rules();
  return kRules;
}

}  // namespace hexfit
