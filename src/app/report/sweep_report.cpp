#include "app/report/sweep_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "app/report/terminal.h"
#include "base/csv.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

/// The member at a dotted path, or null.
Json member(const Json& json, std::string_view path) {
  const std::size_t dot = path.find('.');
  const auto* members = std::get_if<Json::Members>(&json.value());
  const auto* found = members ? find_by(*members, path.substr(0, dot), &Json::Members::value_type::first) : nullptr;
  if (found == nullptr) return {};
  return dot == std::string_view::npos ? found->second : member(found->second, path.substr(dot + 1));
}

std::string cell(const Json& json) {
  if (const auto* text = std::get_if<std::string>(&json.value())) return *text;
  return std::holds_alternative<std::nullptr_t>(json.value()) ? "" : json.dump();
}

double number(const Json& json) {
  if (const auto* whole = std::get_if<std::int64_t>(&json.value())) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&json.value());
  return real != nullptr ? *real : 0;
}

bool any_has(const std::vector<SweepPoint>& points, std::string_view path) {
  return std::ranges::any_of(points, [&](const SweepPoint& point) { return !cell(member(point.plan, path)).empty(); });
}

std::vector<std::string> axis_labels(const SweepGrid& sweep, std::size_t point) {
  const std::vector<std::size_t> at = sweep.position(point);
  std::vector<std::string> labels(at.size());
  for (std::size_t i = 0; i < at.size(); ++i) labels[i] = sweep.axes[i].labels[at[i]];
  return labels;
}

std::vector<std::string> figure_cells(const SweepPoint& point, bool decoder) {
  const Judged& figures = *point.figures;
  const auto value = [&](std::string_view path) { return number(member(point.plan, path)); };
  const auto bytes = [&](std::string_view path) { return format_bytes(static_cast<std::int64_t>(value(path))); };
  std::vector<std::string> cells{format_figure(figures.ms) + " ms", bytes_or_nothing(figures.spilled),
                                 format_bytes(figures.traffic)};
  if (decoder) {
    cells.insert(cells.end(),
                 {format_figure(value("llm.tokens_per_s")), format_figure(value("llm.ttft_full_ms")) + " ms",
                  bytes("llm.kv_bytes"), bytes("llm.ddr_bytes"), cell(member(point.plan, "llm.min_parts"))});
  }
  cells.push_back(cell(member(point.plan, "complete")) == "true" ? cell(member(point.plan, "deployable"))
                                                                 : "incomplete");
  return cells;
}

/// For the series that starts at point `first`.
std::optional<std::size_t> onset_of(const SweepGrid& sweep, const std::vector<SweepPoint>& points, std::size_t first) {
  std::vector<std::optional<bool>> spills(sweep.series_length());
  for (std::size_t i = 0; i < spills.size(); ++i) {
    if (points[first + i].figures) spills[i] = points[first + i].figures->spilled > 0;
  }
  return spill_onset(sweep.axes.back(), spills);
}

std::string onset_lines(const SweepGrid& sweep, const std::vector<SweepPoint>& points) {
  const SweepAxis& axis = sweep.axes.back();
  std::string text;
  for (std::size_t first = 0; !axis.sizes.empty() && first < points.size(); first += sweep.series_length()) {
    const auto series = std::span(points).subspan(first, sweep.series_length());
    if (std::ranges::none_of(series, [](const SweepPoint& point) { return point.figures.has_value(); })) continue;
    const std::optional<std::size_t> onset = onset_of(sweep, points, first);
    const std::string name = sweep.series_name(first);
    const bool whole = missing_in(points).empty();
    const std::string subject = name.empty() ? (whole ? "It " : "What could be sized ")
                                             : "With " + name + (whole ? " it " : ", what could be sized ");
    if (!onset) {
      text += paragraph(fmt::format("{}fits at every {} that was planned.", subject, axis.title));
      continue;
    }
    const auto fits = [](const SweepPoint& point) { return point.figures && point.figures->spilled == 0; };
    const std::string where = std::ranges::any_of(series, fits)
                                  ? fmt::format("starts to spill at {} {}", axis.title, axis.labels[*onset])
                                  : fmt::format("spills at every {} that was planned", axis.title);
    text += paragraph(fmt::format("{}{}, mostly {}.", subject, where, points[first + *onset].top_layer));
  }
  return text;
}

}  // namespace

std::vector<Warning> missing_in(const std::vector<SweepPoint>& points) {
  std::vector<Warning> all;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const SweepPoint& point : points) {
    for (const Warning& gap : point.missing) {
      if (seen.emplace(gap.node, gap.code).second) all.push_back(gap);
    }
  }
  return all;
}

std::string sweep_text(const SweepGrid& sweep, const std::vector<SweepPoint>& points, bool of_forecast) {
  const bool decoder = any_has(points, "llm.tokens_per_s");
  Rows rows{mapped(sweep.axes, &SweepAxis::title)};
  rows[0].insert(rows[0].end(), {"time", "spill + fill", "DDR traffic"});
  if (decoder) rows[0].insert(rows[0].end(), {"tokens/s", "full prompt", "KV cache", "DDR memory", "parts"});
  const std::string alignment(rows[0].size(), 'r');
  rows[0].emplace_back("deployable");
  std::string errors;
  for (std::size_t i = 0; i < points.size(); ++i) {
    std::vector<std::string>& row = rows.emplace_back(axis_labels(sweep, i));
    if (!points[i].figures) errors += paragraph(fmt::format("Row {} failed: {}", i + 1, points[i].error), 2);
    const auto cells = points[i].figures ? figure_cells(points[i], decoder) : std::vector<std::string>{"failed"};
    row.insert(row.end(), cells.begin(), cells.end());
  }
  return paragraph(of_forecast ? "Forecasts for Qualcomm's compiler; --judge plan shows hexfit's own plans."
                               : "hexfit's own plans, not what a device runs.") +
         "\n" + table(rows, alignment) + "\n" + onset_lines(sweep, points) + errors +
         warning_lines("Incomplete", missing_in(points)) + "Estimated, not measured.\n";
}

std::string sweep_csv(const SweepGrid& sweep, const std::vector<SweepPoint>& points) {
  std::vector<std::string> paths{"target.name",
                                 "target.vtcm_bytes",
                                 "complete",
                                 "deployable",
                                 "verdict",
                                 "latency_ms.expected",
                                 "traffic.spill",
                                 "traffic.fill",
                                 "traffic.read_total",
                                 "traffic.write_total",
                                 "forecast.verdict",
                                 "forecast.latency_ms.low",
                                 "forecast.latency_ms.expected",
                                 "forecast.latency_ms.high",
                                 "forecast.traffic.spill",
                                 "forecast.traffic.fill",
                                 "forecast.traffic.read_total",
                                 "forecast.traffic.write_total",
                                 "llm.tokens_per_s",
                                 "llm.ttft_ms",
                                 "llm.kv_bytes",
                                 "llm.ddr_bytes",
                                 "llm.min_parts"};
  std::erase_if(paths, [&](const std::string& path) { return !any_has(points, path); });
  Rows rows{mapped(sweep.axes, &SweepAxis::title)};
  rows[0].insert(rows[0].end(), paths.begin(), paths.end());
  rows[0].insert(rows[0].end(), {"spills_most", "error"});
  for (std::size_t i = 0; i < points.size(); ++i) {
    std::vector<std::string>& row = rows.emplace_back(axis_labels(sweep, i));
    for (const std::string& path : paths) row.push_back(cell(member(points[i].plan, path)));
    row.insert(row.end(), {points[i].top_layer, points[i].error});
  }
  std::string csv;
  for (const std::vector<std::string>& row : rows) csv += csv_row(mapped(row, printable));
  return csv;
}

std::vector<Chart> sweep_charts(const SweepGrid& sweep, const std::vector<SweepPoint>& points) {
  const SweepAxis& axis = sweep.axes.back();
  const std::string caveat = missing_in(points).empty() ? "" : " (incomplete: part of the model is left out)";
  std::vector<Chart> charts{{"Expected time, ms" + caveat, axis.title, axis.labels},
                            {"Spill + fill, MiB" + caveat, axis.title, axis.labels}};
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (Chart& chart : charts) {
      if (i % sweep.series_length() == 0) chart.lines.push_back({sweep.series_name(i)});
      chart.lines.back().values.emplace_back();
    }
    if (!points[i].figures) continue;
    charts[0].lines.back().values.back() = points[i].figures->ms;
    charts[1].lines.back().values.back() = static_cast<double>(points[i].figures->spilled) / (1 << 20);
  }
  return charts;
}

Json sweep_json(const SweepGrid& sweep, const std::vector<SweepPoint>& points) {
  const SweepAxis& axis = sweep.axes.back();
  Json::List listed;
  Json::List onsets;
  for (std::size_t i = 0; i < points.size(); ++i) {
    listed.push_back(Json::object({{"options", Json::list(words(sweep.settings(i)))}, {"plan", points[i].plan}}));
    if (!points[i].figures) listed.back()["error"] = points[i].error;
    if (axis.sizes.empty() || i % sweep.series_length() != 0) continue;
    const std::optional<std::size_t> onset = onset_of(sweep, points, i);
    onsets.push_back(Json::object(
        {{"series", sweep.series_name(i)}, {"along", axis.title}, {"at", onset ? Json(axis.sizes[*onset]) : Json()}}));
  }
  return Json::object({{"complete", missing_in(points).empty()},
                       {"points", std::move(listed)},
                       {"spilling_starts", std::move(onsets)}});
}

}  // namespace hexfit
