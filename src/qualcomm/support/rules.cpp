#include "qualcomm/support/rules.h"

#include <algorithm>
#include <array>

#include "base/embedded.h"
#include "base/error.h"
#include "base/toml.h"

namespace hexfit::support {
namespace {

using View = toml::node_view<const toml::node>;

/// Calls `use` for each item of a list, or once for anything else that is there.
template <typename Use>
void for_each_item(View view, Use use) {
  if (const toml::array* list = view.as_array()) {
    for (const toml::node& item : *list) use(View(item));
  } else if (view) {
    use(view);
  }
}

template <typename Use>
void for_each_entry(View view, Use use) {
  if (const toml::table* table = view.as_table()) {
    for (const auto& [key, value] : *table) use(std::string(key.str()), View(value));
  }
}

std::string text_of(View view) {
  if (const std::optional<std::string> text = view.value<std::string>()) return *text;
  throw Bug("qualcomm/support/operators.toml lacks a text");
}

Types types_of(View view) {
  Types types;
  for_each_item(view, [&](View name) { types.insert(text_of(name)); });
  return types;
}

std::vector<int> positions_of(View view) {
  std::vector<int> positions;
  for_each_item(view, [&](View position) { positions.push_back(position.value_or(0)); });
  return positions;
}

std::vector<Datum> data_of(View view) {
  std::vector<Datum> data;
  for_each_item(view, [&](View item) {
    if (item.is_string()) return data.push_back(text_of(item));
    data.emplace_back(item.is_boolean() ? static_cast<double>(item.value_or(false)) : item.value_or(0.0));
  });
  return data;
}

/// TOML reads "input0.rank" as a table in a table.
void add_tests(const std::string& fact, View test, Condition& tests) {
  if (!test.is_table()) return tests.push_back({fact, data_of(test)});
  if (test["not"] || test["above"] || test["below"]) {
    return tests.push_back(
        {fact, {}, data_of(test["not"]), test["above"].value<double>(), test["below"].value<double>()});
  }
  for_each_entry(test, [&](const std::string& key, View inner) {
    add_tests(fact.empty() ? key : fact + "." + key, inner, tests);
  });
}

Condition condition_of(View view) {
  Condition tests;
  add_tests({}, view, tests);
  return tests;
}

Limit limit_of(View view) {
  constexpr std::array<std::string_view, 4> kStages{"provider", "backend", "compile", "session"};
  const auto* stage = std::ranges::find(kStages, view["stage"].value_or(kStages[0]));
  if (stage == kStages.end()) throw Bug("qualcomm/support/operators.toml has an unknown stage");
  Limit limit{.when = condition_of(view["when"]),
              .code = view["code"].value_or("cpu_fallback"),
              .cause = text_of(view["cause"]),
              .fix = text_of(view["fix"]),
              .stage = static_cast<Stage>(stage - kStages.begin())};
  for_each_item(view["unless"], [&](View exception) { limit.unless.push_back(condition_of(exception)); });
  for_each_item(view["repaired"],
                [&](View when) { limit.repaired.push_back(when.is_table() ? condition_of(when) : Condition{}); });
  return limit;
}

Rules read_operators() {
  const toml::table table = toml::parse(embedded_text("src/qualcomm/support/operators.toml"));
  const View file(table);
  const View lists = file["lists"];
  Rules rules{.release = text_of(file["release"]),
              .as_of = text_of(file["as_of"]),
              .channel_last = types_of(lists["channel_last"]),
              .open_results = types_of(lists["open_results"]),
              .carries_codes = types_of(lists["carries_codes"]),
              .needs_one_scale = types_of(lists["needs_one_scale"]),
              .takes_activation = types_of(lists["takes_activation"]),
              .weighted = types_of(lists["weighted"]),
              .without_fp16 = types_of(lists["without_fp16"]),
              .never_folded = types_of(lists["never_folded"])};
  for_each_item(file["built"], [&](View group) {
    for (const std::string& type : types_of(group["operators"])) {
      Operator& entry = rules.operators[type];
      entry.built = true;
      for_each_entry(group["ranks"],
                     [&](const std::string& key, View rank) { entry.most_rank[key] = rank.value_or(0); });
    }
  });
  for_each_item(file["limit"], [&](View entry) {
    if (!entry["operators"]) rules.general.push_back(limit_of(entry));
    for (const std::string& type : types_of(entry["operators"]))
      rules.operators[type].limits.push_back(limit_of(entry));
  });
  for_each_entry(file["shape_operands"], [&](const std::string& type, View list) {
    rules.operators[type].shape_operands = positions_of(list);
  });
  for_each_entry(file["settings"],
                 [&](const std::string& type, View list) { rules.operators[type].settings = positions_of(list); });
  rules.rank_repaired = {condition_of(file["rank_repaired"])};
  for_each_entry(file["vtcm"], [&](const std::string& key, View value) { rules.vtcm[key] = value.value_or(0); });
  return rules;
}

}  // namespace

const Rules& rules() {
  static const Rules kRules = read_operators();
  return kRules;
}

}  // namespace hexfit::support
