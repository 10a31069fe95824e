#include "qualcomm/compiler/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/csv.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr double kMostCount = 0x1p53;
constexpr double kUsPerMs = 1000;
constexpr const char* kProfileHowTo =
    "pass the CSV that ONNX Runtime's QNN provider writes with profiling_level=detailed and profiling_file_path,\n"
    "or the *_qnn_htp_analysis_summary.json of qnn-profile-viewer";

/// "/conv1/Conv_token_1:OpId_24 (cycles)" without what follows the name.
std::string node_name(std::string_view event) {
  constexpr std::string_view kUnit = " (cycles)";
  constexpr std::string_view kId = "OpId_";
  if (event.ends_with(kUnit)) event.remove_suffix(kUnit.size());
  const std::size_t id = event.rfind(kId);
  const bool has_id = id != std::string_view::npos && id > 0 &&
                      event.find_first_not_of("0123456789", id + kId.size()) == std::string_view::npos;
  return std::string(has_id ? event.substr(0, id - 1) : event);
}

/// The provider appends to its file, so that may hold several sessions. Only the last one's runs are returned.
std::vector<ProfiledGraph> read_runs(std::string text, const std::string& origin, std::vector<std::string>& notes) {
  constexpr auto kColumns = std::to_array<std::string_view>({"unit_of_measurement", "event_level", "event_identifier"});
  if (lower_case(text.substr(0, 1 << 16)).find("identifier") == std::string::npos)
    throw BadInput(printable(origin) + " is no profile: it has no column \"Event Identifier\"", kProfileHowTo);
  CsvReader csv(std::move(text), origin, kColumns);
  const std::size_t message = csv.require({"message"});
  const std::size_t time = csv.require({"time"});
  const std::size_t unit = csv.require({"unit_of_measurement"});
  const std::size_t identifier = csv.require({"event_identifier"});
  if (identifier + 1 == csv.header().size()) csv.let_last_cell_run_on();
  const auto count = [&] {
    const auto value = static_cast<double>(csv.integer(time));
    if (value < 0 || value > kMostCount) throw csv.error("the time is negative or beyond belief", kProfileHowTo);
    return value;
  };
  std::vector<ProfiledGraph> runs;
  ProfiledGraph run;
  bool new_session = false;
  std::size_t earlier = 0;
  while (csv.next()) {
    const std::string_view event = trimmed(csv.text(identifier));
    const std::string measure = lower_case(trimmed(csv.text(unit)));
    const std::string label = lower_case(event);
    if (lower_case(trimmed(csv.text(message))) == "node") {
      if (measure != "cycles") continue;
      run.nodes.push_back({.name = node_name(event), .cycles = count()});
      run.cycles += run.nodes.back().cycles;
    } else if (label == "accelerator (execute) time (cycles)") {
      run = {};
    } else if (label == "accelerator (execute) time") {
      if (measure != "us") throw csv.error("the time of a run is not in US, microseconds", kProfileHowTo);
      if (std::exchange(new_session, false)) earlier += std::exchange(runs, {}).size();
      run.ms = count() / kUsPerMs;
      runs.push_back(std::exchange(run, {}));
    } else if (label.ends_with("(finalize) time") || label.ends_with("(load binary) time")) {
      new_session = true;
    }
  }
  if (runs.empty()) {
    throw BadInput(printable(origin) + " has no whole run: no row is \"Accelerator (execute) time\"",
                   "run the model at least twice on the NPU, with profiling_level=detailed");
  }
  if (earlier > 0) {
    notes.push_back(fmt::format("Only the file's last session is used, without the {} before it.",
                                count_of(static_cast<std::int64_t>(earlier), "run")));
  }
  return runs;
}

/// The median time and the mean cycles. A first run is slow, so it counts only if there is no other.
ProfiledGraph typical_run(std::vector<ProfiledGraph> runs) {
  if (runs.size() > 1) runs.erase(runs.begin());
  const auto count = static_cast<double>(runs.size());
  std::ranges::sort(runs, {}, &ProfiledGraph::ms);
  ProfiledGraph typical{.ms = (runs[(runs.size() - 1) / 2].ms + runs[runs.size() / 2].ms) / 2,
                        .runs = static_cast<int>(runs.size()),
                        .nodes = runs[0].nodes};
  for (std::size_t i = 0; i < typical.nodes.size(); ++i) {
    double sum = 0;
    for (const ProfiledGraph& run : runs) sum += run.nodes[i].cycles;
    typical.nodes[i].cycles = sum / count;
    typical.cycles += sum / count;
  }
  return typical;
}

Profile parse_csv(std::string text, const std::string& origin) {
  Profile profile;
  // A model that is partly on the CPU has several graphs, which only their nodes tell apart.
  std::map<std::vector<std::string>, std::size_t> places;
  std::vector<std::vector<ProfiledGraph>> runs_by_graph;
  for (ProfiledGraph& run : read_runs(std::move(text), origin, profile.notes)) {
    std::ranges::stable_sort(run.nodes, {}, &ProfiledNode::name);
    const auto [place, is_new] = places.try_emplace(mapped(run.nodes, &ProfiledNode::name), places.size());
    if (is_new) runs_by_graph.emplace_back();
    runs_by_graph[place->second].push_back(std::move(run));
  }
  if (std::ranges::any_of(runs_by_graph, [](const auto& runs) { return runs.size() == 1; }))
    profile.notes.emplace_back("The profile has only a first run, which is slower than later ones.");
  profile.graphs = mapped(runs_by_graph, typical_run);
  if (profile.graphs[0].nodes.empty())
    profile.notes.emplace_back("The profile has no layers; profiling_level=detailed adds them.");
  return profile;
}

class QhasReader {
 public:
  QhasReader(std::string_view text, const std::string& origin) : origin_(printable(origin)) {
    try {
      file_ = nlohmann::json::parse(text);
    } catch (const nlohmann::json::exception& error) {
      throw BadInput(fmt::format("{} is not JSON: {}", origin_, json_error_text(error.what())), kProfileHowTo);
    }
  }

  [[nodiscard]] Profile read() const {
    const nlohmann::json& summaries = table("htp_overall_summary");
    if (summaries.empty()) throw BadInput(origin_ + " has an empty htp_overall_summary", kProfileHowTo);
    const nlohmann::json& summary = summaries[0];
    ProfiledGraph graph{.ms = number(summary, "time_us") / kUsPerMs, .cycles = number(summary, "timeline_cycles")};
    for (const nlohmann::json& node : table("qnn_op_instances_nodes")) {
      graph.nodes.push_back({text(node, "qnn_op"), node.contains("qnn_op_type") ? text(node, "qnn_op_type") : "",
                             number(node, "num_dominant_path_cycles_htp_0")});
    }
    Profile profile{true, {std::move(graph)}, bytes(summary, "total_dram_read"), bytes(summary, "total_dram_write")};
    if (summaries.size() > 1) profile.notes.emplace_back("Of the profile's several cores, only the first is read.");
    return profile;
  }

 private:
  [[nodiscard]] const nlohmann::json& table(const std::string& name) const {
    const nlohmann::json::json_pointer path("/data/" + name + "/data");
    if (file_.contains(path) && file_[path].is_array()) return file_[path];
    throw BadInput(fmt::format("{} is no QHAS summary: it has no table {}", origin_, name), kProfileHowTo);
  }

  [[nodiscard]] double number(const nlohmann::json& row, const char* key) const {
    const double value = row.contains(key) && row[key].is_number() ? row[key].get<double>() : -1;
    if (value >= 0 && value <= kMostCount) return value;
    throw BadInput(fmt::format("{}: {} is missing, or not a number of 0 or more", origin_, key), kProfileHowTo);
  }

  [[nodiscard]] std::optional<std::int64_t> bytes(const nlohmann::json& row, const char* key) const {
    return row.contains(key) ? std::optional(static_cast<std::int64_t>(number(row, key))) : std::nullopt;
  }

  [[nodiscard]] std::string text(const nlohmann::json& row, const char* key) const {
    if (row.contains(key) && row[key].is_string()) return row[key].get<std::string>();
    throw BadInput(fmt::format("{}: {} is missing, or not text", origin_, key), kProfileHowTo);
  }

  std::string origin_;
  nlohmann::json file_;
};

}  // namespace

Profile parse_profile(std::string text, const std::string& origin) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  const bool is_json = start != std::string::npos && text[start] == '{';
  return is_json ? QhasReader(text, origin).read() : parse_csv(std::move(text), origin);
}

}  // namespace hexfit
