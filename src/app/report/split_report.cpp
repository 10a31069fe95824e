#include "app/report/split_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "base/text.h"
#include "qualcomm/deploy/wiring.h"

namespace hexfit {
namespace {

std::string part_lines(const Division& division) {
  const std::vector<Latency>& times = division.times.parts;
  Rows rows{{"", "nodes", "weights", "with inputs and outputs", times.empty() ? "" : "time"}};
  for (std::size_t i = 0; i < division.parts.size(); ++i) {
    const SplitPart& part = division.parts[i];
    rows.push_back({division.models[i], format_count(std::ssize(part.graph.nodes)), format_bytes(part.weight_bytes),
                    format_bytes(part.bytes), times.empty() ? "" : format_figure(times[i].expected) + " ms"});
  }
  return table(rows, "lrrrr");
}

std::string cut_lines(const std::vector<SplitPart>& parts) {
  constexpr std::size_t kMostTensors = 4;
  std::string text;
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    const std::vector<std::string> tensors = crossing_after(parts, i);
    Rows rows{{"after", parts[i].last_node}, {"before", parts[i + 1].first_node}};
    for (std::size_t k = 0; k < std::min(tensors.size(), kMostTensors); ++k)
      rows.push_back({k == 0 ? "passes on" : "", tensors[k]});
    if (tensors.size() > kMostTensors) rows.push_back({"", fmt::format("and {} more", tensors.size() - kMostTensors)});
    text += fmt::format("\nThe cut between parts {} and {}, which {} cross\n", i + 1, i + 2,
                        format_bytes(parts[i].crossing_bytes)) +
            table(rows);
  }
  return text;
}

std::string total_time_lines(const PartTimes& times) {
  if (times.parts.empty()) return {};
  const std::string rate = !times.tokens_per_s ? ""
                                               : fmt::format(" It {} about {} tokens/s.",
                                                             times.chunk == 1 ? "generates" : "reads prompts at",
                                                             format_figure(*times.tokens_per_s));
  return paragraph(fmt::format("In all it takes about {} ms ({} to {}; NPU time only, estimated).{}",
                               format_figure(times.total.expected), format_figure(times.total.low),
                               format_figure(times.total.high), rate));
}

}  // namespace

std::string division_text(const Division& division) {
  const std::size_t count = division.parts.size();
  return (count == 1 ? "One part holds it all.\n" : fmt::format("{} parts, to be run in order.\n", count)) +
         part_lines(division) + total_time_lines(division.times) + cut_lines(division.parts) + "\n" +
         paragraph(fmt::format("{} lists what feeds what.{}", division.wiring,
                               division.has_settings
                                   ? fmt::format(" Beside each part are its settings: *{} for ONNX Runtime's "
                                                 "QNNExecutionProvider, and *{} for Qualcomm's own tools.",
                                                 kProviderSuffix, kHtpSuffix)
                                   : "")) +
         warning_lines("Incomplete", division.missing) + note_lines(division.notes);
}

Json division_json(const Division& division) {
  const std::vector<SplitPart>& parts = division.parts;
  const PartTimes& times = division.times;
  Json::List details;
  Json::List cuts;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const SplitPart& part = parts[i];
    const auto settings = [&](const char* suffix) {
      return division.has_settings ? Json(std::filesystem::path(division.models[i]).replace_extension(suffix).string())
                                   : Json();
    };
    details.push_back(Json::object({{"nodes", part.graph.nodes.size()},
                                    {"weight_bytes", part.weight_bytes},
                                    {"bytes", part.bytes},
                                    {"crossing_bytes", part.crossing_bytes},
                                    {"inputs", Json::list(part.graph.inputs)},
                                    {"outputs", Json::list(part.graph.outputs)},
                                    {"htp", settings(kHtpSuffix)},
                                    {"provider_options", settings(kProviderSuffix)},
                                    {"latency_ms", times.parts.empty() ? Json() : latency_json(times.parts[i])}}));
    if (i + 1 == parts.size()) break;
    cuts.push_back(Json::object({{"after", part.last_node},
                                 {"before", parts[i + 1].first_node},
                                 {"tensors", Json::list(crossing_after(parts, i))},
                                 {"bytes", part.crossing_bytes}}));
  }
  return Json::object({{"parts", Json::list(division.models)},
                       {"details", details},
                       {"cuts", cuts},
                       {"wiring", division.wiring},
                       {"latency_ms", times.parts.empty() ? Json() : latency_json(times.total)},
                       {"llm", times.tokens_per_s ? Json::object({{"tokens_per_s", *times.tokens_per_s}}) : Json()},
                       {"files", Json::list(division.files)},
                       {"complete", division.missing.empty()},
                       {"warnings", warnings_json({}, division.missing)},
                       {"notes", Json::list(division.notes)}});
}

}  // namespace hexfit
