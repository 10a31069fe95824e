#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "app/answer/answer.h"
#include "app/answer/attribution.h"
#include "app/answer/values.h"
#include "app/commands/command.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "app/report/time_report.h"
#include "app/study/variants.h"
#include "base/files.h"
#include "base/text.h"
#include "onnx/import/decoder_config.h"
#include "plan/check/check.h"
#include "plan/plan_file.h"
#include "plan/plan_format.h"

namespace hexfit {
namespace {

struct Side {
  Judged figures;
  std::int64_t weights = 0;
  std::vector<LayerTraffic> layers;
  Estimate time;
  std::vector<Warning> missing;
  std::string machine;
  Json json;
};

std::string machine_text(const Machine& machine) {
  return fmt::format("{} with {} of VTCM{}", full_name(machine.target), format_bytes(machine.vtcm),
                     machine.cores > 1 ? fmt::format(" on {} cores", machine.cores) : "");
}

/// The file's text if it is a saved plan. Only what starts as JSON is read, as a model may have gigabytes.
std::optional<std::string> plan_text(const ModelSource& source) {
  if (source.bytes) return std::nullopt;
  const std::string& path = source.path;
  const FileBytes bytes = map_file(path);
  if (!looks_like_config(bytes.view)) return std::nullopt;
  std::string text = read_text(path);
  if (text.find(fmt::format("\"{}\"", plan_format::kFormat)) == std::string::npos) return std::nullopt;
  return text;
}

Side side_of_plan(const std::string& text, const std::string& path) {
  const Plan plan = parse_plan(text, path);
  check_saved_plan(plan);
  const Estimate time = estimate(plan);
  return {judged(plan, time),
          plan.traffic.weights,
          traffic_by_layer(plan),
          time,
          plan.missing,
          machine_text(plan.machine),
          Json::object({{"target", target_json(plan.machine)},
                        {"complete", plan.missing.empty()},
                        {"warnings", warnings_json({}, plan.missing)},
                        {"verdict", verdict(plan)},
                        {"traffic", traffic_json(plan.traffic)},
                        {"latency_ms", latency_json(time.latency)},
                        {"time", time_json(time)}})};
}

Side side_of_model(const ModelSource& source, Request request) {
  request.model = source;
  const Answer result = answer(request);
  const Plan& plan = result.judged_plan();
  return {judged(result),       plan.traffic.weights,       traffic_by_layer(plan), result.judged_estimate(),
          result.model.missing, machine_text(plan.machine), plan_json(result)};
}

double growth(double before, double after) { return after == before ? 0 : 100 * (after - before) / before; }

std::string change_text(double before, double after) {
  return after == before ? "same" : before == 0 ? "new" : fmt::format("{:+.1f}%", growth(before, after));
}

/// By layer, the largest change first.
std::vector<std::pair<std::string, std::int64_t>> layer_changes(const Side& a, const Side& b) {
  std::map<std::string, std::int64_t> by_layer;
  for (const LayerTraffic& layer : a.layers) by_layer[layer.layer] -= layer.bytes;
  for (const LayerTraffic& layer : b.layers) by_layer[layer.layer] += layer.bytes;
  std::erase_if(by_layer, [](const auto& entry) { return entry.second == 0; });
  std::vector<std::pair<std::string, std::int64_t>> changes(by_layer.begin(), by_layer.end());
  std::ranges::stable_sort(changes, {}, [](const auto& entry) { return -std::abs(entry.second); });
  constexpr std::size_t kListed = 8;
  changes.resize(std::min(changes.size(), kListed));
  return changes;
}

std::string figures_table(const Side& a, const Side& b) {
  const auto bytes = [](const char* title, std::int64_t before, std::int64_t after) -> std::vector<std::string> {
    return {title, format_bytes(before), format_bytes(after),
            change_text(static_cast<double>(before), static_cast<double>(after))};
  };
  return table({{"", "A", "B", "change"},
                {"Time", format_figure(a.figures.ms) + " ms", format_figure(b.figures.ms) + " ms",
                 change_text(a.figures.ms, b.figures.ms)},
                bytes("DDR traffic", a.figures.traffic, b.figures.traffic),
                bytes("Spill + fill", a.figures.spilled, b.figures.spilled),
                bytes("Weights", a.weights, b.weights)},
               "lrrr");
}

std::optional<Unmet> failed_limit(bool complete, double traffic, double latency, double allowed) {
  if (!complete) return Unmet("an incomplete answer passes no gate", "`hexfit plan` names what is missing");
  if (std::max(traffic, latency) <= allowed) return std::nullopt;
  return Unmet(fmt::format("{} grew by {:.1f}%, over the limit of {:g}%", traffic > latency ? "traffic" : "latency",
                           std::max(traffic, latency), allowed),
               "`hexfit explain` on B shows where");
}

Reply diff(const Call& call) {
  const std::optional<Setting> limit = call.find("--max-growth");
  const double allowed = limit ? parse_number(*limit, "%") : 0;
  const ModelSource first{call.value("A"), call.model_bytes};
  const ModelSource second{call.value("B"), call.second_model_bytes};
  Request request = parse_request({}, call.settings);
  request.outlook = false;
  const std::optional<std::string> first_plan = plan_text(first);
  const std::optional<std::string> second_plan = plan_text(second);
  // A saved plan holds no forecast, so beside one a model is judged by our plan too.
  request.forecast &= !first_plan && !second_plan;
  const Side a = first_plan ? side_of_plan(*first_plan, first.path) : side_of_model(first, request);
  const Side b = second_plan ? side_of_plan(*second_plan, second.path) : side_of_model(second, request);

  const bool of_forecast = request.forecast && !request.judge_plan;
  const double traffic = growth(static_cast<double>(a.figures.traffic), static_cast<double>(b.figures.traffic));
  const double latency = growth(a.figures.ms, b.figures.ms);
  Rows rows;
  Json layers = Json::list(layer_changes(a, b), [&](const auto& entry) {
    rows.push_back({(entry.second > 0 ? "+" : "-") + format_bytes(std::abs(entry.second)), entry.first});
    return Json::object({{"layer", entry.first}, {"bytes", entry.second}});
  });
  const TimeChanges times = time_changes(a.time, b.time);
  const bool complete = a.missing.empty() && b.missing.empty();
  Reply reply{
      paragraph(fmt::format("A is {} and B is {}. The figures are {}.", first.path, second.path,
                            of_forecast ? "forecasts for Qualcomm's compiler" : "those of hexfit's own plans")) +
          (a.machine == b.machine ? "" : paragraph(fmt::format("A is for {}, and B for {}.", a.machine, b.machine))) +
          (complete ? "" : paragraph("Incomplete: the figures leave out what is named below.")) + "\n" +
          figures_table(a, b) + times.text + (rows.empty() ? "" : "\nTraffic changed most at\n" + table(rows, "r")) +
          warning_lines("Incomplete in A", a.missing) + warning_lines("Incomplete in B", b.missing) +
          (first_plan && second_plan ? "" : note_lines(target_notes(request))),
      Json::object({{"judged", of_forecast ? "forecast" : "plan"},
                    {"complete", complete},
                    {"growth_percent", Json::object({{"traffic", traffic}, {"latency", latency}})},
                    {"layers", std::move(layers)},
                    {"time", times.json},
                    {"a", a.json},
                    {"b", b.json}}),
      complete};
  if (limit) reply.unmet = failed_limit(reply.complete, traffic, latency, allowed);
  return reply;
}

}  // namespace

Command diff_command() {
  return {.name = "diff",
          .summary = "What changed between two models or saved plans?",
          .examples = {"diff old.onnx new.onnx --target sm8650 --max-growth 5", "diff old_plan.json new_plan.json"},
          .options = {{"A", "", "A model, or a plan that `hexfit plan -o` wrote", true},
                      {"B", "", "The same, to compare with A", true},
                      {"--max-growth", "PERCENT", "Exit 1 if traffic or latency grew by more"}},
          .takes = Takes::kAllOptions,
          .run = diff};
}

}  // namespace hexfit
