#include "app/report/profile_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "app/report/terminal.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr std::size_t kMeasuredShown = 15;

/// Of the layers' time: the cost of the call is in no layer, neither ours nor the profile's.
std::optional<double> estimated_share(const Answer& answer, const MeasuredLayer& layer) {
  double all = 0;
  for (const LayerTime& one : answer.judged_estimate().layers) all += one.time.total();
  return layer.estimated_ms && all > 0 ? std::optional(*layer.estimated_ms / all) : std::nullopt;
}

int runs_of(const Profile& profile) { return std::ranges::min(mapped(profile.graphs, &ProfiledGraph::runs)); }

std::string slowest_unlisted(const Answer& answer, const Measured& measured) {
  std::set<std::string_view> listed;
  for (const MeasuredLayer& layer : measured.layers) listed.insert(layer.layer);
  for (const LayerTime& layer : slowest_layers(answer.judged_estimate(), listed.size() + 1)) {
    if (!listed.contains(layer.layer)) return layer.layer;
  }
  return {};
}

std::vector<std::string> measured_notes(const Answer& answer, const Measured& measured) {
  std::vector<std::string> notes = measured.profile.notes;
  if (measured.profile.graphs.size() > 1) {
    notes.push_back(
        fmt::format("The profile has {} graphs. Their times are summed, as if each ran once; --graph N picks one.",
                    measured.profile.graphs.size()));
  }
  double listed = 0;
  double matched = 0;
  double ours = 0;
  for (const MeasuredLayer& layer : measured.layers) {
    listed += layer.share;
    matched += layer.estimated_ms ? layer.share : 0;
    ours += estimated_share(answer, layer).value_or(0);
  }
  constexpr double kNearlyAll = 0.9;
  if (2 * matched < listed) {
    notes.push_back(fmt::format("Only {} of the profile is in nodes that this model has. Is it the file that was run?",
                                format_percent(matched / listed)));
  } else if (matched > 0 && ours < kNearlyAll) {
    notes.push_back(fmt::format("The profile does not list layers that take {} of hexfit's time; the slowest is {}.",
                                format_percent(1 - ours), slowest_unlisted(answer, measured)));
  }
  if (!answer.request.target) notes.emplace_back("A profile does not name its chip; give that with --target.");
  return notes;
}

std::string total_lines(const Answer& answer, const Measured& measured) {
  const Profile& profile = measured.profile;
  const Latency& ours = answer.judged_estimate().latency;
  const Forecast* forecast = answer.judged_forecast();
  Rows rows{{"Measured on the device", format_figure(measured.ms) + " ms",
             runs_of(profile) > 1 ? fmt::format("(the median of {} runs, without the first)", runs_of(profile)) : ""},
            {forecast != nullptr ? "hexfit's estimate" : "hexfit's own plan", format_figure(ours.expected) + " ms",
             fmt::format("({} to {})", format_figure(ours.low), format_figure(ours.high))}};
  if (profile.read_total && profile.write_total) {
    const auto moved = [](std::int64_t read, std::int64_t written) {
      return fmt::format("{} read from main memory, {} written", format_bytes(read), format_bytes(written));
    };
    rows[0].push_back(moved(*profile.read_total, *profile.write_total));
    rows[1].push_back(forecast != nullptr ? moved(forecast->traffic.read_total, forecast->traffic.write_total)
                                          : moved(answer.plan.traffic.read_total(), answer.plan.traffic.write_total()));
  }
  return table(rows, "lr");
}

std::string share_lines(const Answer& answer, const Measured& measured) {
  if (measured.layers.empty()) return {};
  // A layer that only hexfit takes to be slow is worth a row too.
  std::vector<MeasuredLayer> shown = measured.layers;
  const auto size = [&](const MeasuredLayer& layer) {
    return std::max(layer.share, estimated_share(answer, layer).value_or(0));
  };
  std::ranges::stable_sort(shown, std::greater{}, size);
  shown.resize(std::min(shown.size(), kMeasuredShown));
  std::ranges::stable_sort(shown, std::greater{}, &MeasuredLayer::share);
  Rows rows{{"measured", "hexfit", "layer", "type"}};
  for (const MeasuredLayer& layer : shown) {
    const std::optional<double> ours = estimated_share(answer, layer);
    rows.push_back({format_percent(layer.share), ours ? format_percent(*ours) : "-", layer.layer,
                    layer.op + (layer.nodes.size() > 1 ? fmt::format(" and {} more", layer.nodes.size() - 1) : "")});
  }
  if (const std::size_t more = measured.layers.size() - shown.size(); more > 0)
    rows.push_back({"", "", fmt::format("and {} more (see --json)", more)});
  return "\nEach layer's share, with the nodes that hexfit runs as one with it\n" + table(rows, "rr") +
         paragraph(fmt::format(
             "{} A dash marks what hexfit has no layer for, such as a node that the runtime added.",
             measured.profile.is_qhas
                 ? "The measured shares are of the critical path, and so of the time."
                 : "The measured shares are of work, not of time: they sum the cycles of units that run at once."));
}

}  // namespace

std::string measured_text(const Answer& answer, const Measured& measured) {
  return total_lines(answer, measured) + share_lines(answer, measured) + note_lines(measured_notes(answer, measured));
}

Json measured_json(const Answer& answer, const Measured& measured) {
  const auto layer_json = [&](const MeasuredLayer& layer) {
    return Json::object({{"layer", layer.layer},
                         {"op", layer.op.empty() ? Json() : Json(layer.op)},
                         {"share", layer.share},
                         {"ms", layer.ms},
                         {"estimated_share", estimated_share(answer, layer)},
                         {"estimated_ms", layer.estimated_ms},
                         {"nodes", Json::list(layer.nodes)}});
  };
  const Profile& profile = measured.profile;
  return Json::object({{"format", profile.is_qhas ? "qhas" : "csv"},
                       {"time_ms", measured.ms},
                       {"runs", runs_of(profile)},
                       {"graphs", profile.graphs.size()},
                       {"read_total", profile.read_total},
                       {"write_total", profile.write_total},
                       {"layers", Json::list(measured.layers, layer_json)},
                       {"notes", Json::list(measured_notes(answer, measured))}});
}

}  // namespace hexfit
