#include "app/report/time_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "base/ranges.h"

namespace hexfit {
namespace {

constexpr std::size_t kSlowestListed = 10;
constexpr std::size_t kChangesListed = 8;

Json layer_json(const LayerTime& layer) {
  return Json::object(
      {{"layer", layer.layer}, {"op", layer.op}, {"ms", layer.time.total()}, {"bound", layer.time.bound()}});
}

std::vector<std::string> time_row(const Estimate& estimate, const TimeShares& time, const std::string& first,
                                  const std::string& second) {
  const double share = time.total() / std::max(estimate.latency.expected, 1e-12);
  return {format_figure(time.total()) + " ms", fmt::format("{:.0f}%", 100 * share), first, second,
          std::string(bound_phrase(time))};
}

/// A layer or an operator type, in two models. One that a model lacks takes no time there.
struct TimePair {
  std::string name;
  std::string op;
  TimeShares a;
  TimeShares b;

  [[nodiscard]] double change() const { return b.total() - a.total(); }
  [[nodiscard]] const TimeShares& slower() const { return change() > 0 ? b : a; }
};

template <typename Entry>
std::vector<TimePair> largest_changes(const std::vector<Entry>& a, const std::vector<Entry>& b,
                                      std::string Entry::* name) {
  std::map<std::string, TimePair> pairs;
  for (const Entry& entry : a) pairs[entry.*name] = {entry.*name, entry.op, entry.time, {}};
  for (const Entry& entry : b) pairs[entry.*name] = {entry.*name, entry.op, pairs[entry.*name].a, entry.time};
  std::vector<TimePair> changes = mapped(pairs, [](const auto& entry) { return entry.second; });
  // Times are differences of moments, so equal ones differ in their last bits.
  std::erase_if(changes, [](const TimePair& pair) { return std::abs(pair.change()) < 1e-7; });
  std::ranges::stable_sort(changes, {}, [](const TimePair& pair) { return -std::abs(pair.change()); });
  changes.resize(std::min(changes.size(), kChangesListed));
  return changes;
}

std::string changes_text(const char* title, const std::vector<TimePair>& changes, bool of_layers) {
  if (changes.empty()) return {};
  Rows rows{{"change", "A", "B", "", "mostly"}};
  for (const TimePair& pair : changes) {
    rows.push_back({fmt::format("{}{} ms", pair.change() > 0 ? '+' : '-', format_figure(std::abs(pair.change()))),
                    format_figure(pair.a.total()), format_figure(pair.b.total()),
                    of_layers ? fmt::format("{} ({})", pair.name, pair.op) : pair.name,
                    std::string(bound_phrase(pair.slower()))});
  }
  return fmt::format("\n{}\n{}", title, table(rows, "rrr"));
}

Json changes_json(const std::vector<TimePair>& changes, bool of_layers) {
  return Json::list(changes, [&](const TimePair& pair) {
    Json json = Json::object(
        {{"op", pair.op}, {"a_ms", pair.a.total()}, {"b_ms", pair.b.total()}, {"bound", pair.slower().bound()}});
    if (of_layers) json["layer"] = pair.name;
    return json;
  });
}

}  // namespace

Json time_json(const Estimate& estimate) {
  const TimeShares& time = estimate.time;
  const auto operator_json = [](const OperatorTime& sum) {
    return Json::object(
        {{"op", sum.op}, {"layers", sum.layers}, {"ms", sum.time.total()}, {"bound", sum.time.bound()}});
  };
  const auto untimed_json = [](const UntimedWork& work) {
    return Json::object({{"work", work.what}, {"layer", work.layer}, {"ms", work.ms}});
  };
  return Json::object({{"bound", time.bound()},
                       {"matrix_ms", time.matrix},
                       {"vector_ms", time.vector},
                       {"ddr_ms", time.ddr},
                       {"link_ms", time.link},
                       {"overhead_ms", time.overhead},
                       {"spill_ms", estimate.spill_ms},
                       {"compute_path_ms", estimate.compute_path_ms},
                       {"slowest", Json::list(slowest_layers(estimate, kSlowestListed), layer_json)},
                       {"operators", Json::list(time_by_operator(estimate), operator_json)},
                       {"untimed", Json::list(estimate.untimed, untimed_json)},
                       {"layers", Json::list(estimate.layers, layer_json)}});
}

std::string_view bound_phrase(const TimeShares& time) {
  const std::map<std::string_view, std::string_view> phrases{{"matrix", "matrix unit"},
                                                             {"vector", "vector unit"},
                                                             {"ddr", "waiting for main memory"},
                                                             {"link", "traffic between cores"},
                                                             {"overhead", "overheads"}};
  return phrases.at(time.bound());
}

Rows slowest_layer_rows(const Estimate& estimate, std::size_t most) {
  Rows rows{{"time", "share", "layer", "type", "mostly"}};
  for (const LayerTime& layer : slowest_layers(estimate, most))
    rows.push_back(time_row(estimate, layer.time, layer.layer, layer.op));
  return rows;
}

Rows operator_rows(const Estimate& estimate) {
  Rows rows{{"time", "share", "type", "layers", "mostly"}};
  for (const OperatorTime& sum : time_by_operator(estimate))
    rows.push_back(time_row(estimate, sum.time, sum.op, format_count(sum.layers)));
  return rows;
}

TimeChanges time_changes(const Estimate& a, const Estimate& b) {
  const std::vector<TimePair> layers = largest_changes(a.layers, b.layers, &LayerTime::layer);
  const std::vector<TimePair> types = largest_changes(time_by_operator(a), time_by_operator(b), &OperatorTime::op);
  return {changes_text("Time changed most in these types of operator", types, false) +
              changes_text("And in these layers", layers, true),
          Json::object({{"layers", changes_json(layers, true)}, {"operators", changes_json(types, false)}})};
}

}  // namespace hexfit
