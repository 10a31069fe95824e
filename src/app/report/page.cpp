#include "app/report/page.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/report/screens.h"
#include "app/study/pressure.h"
#include "base/markup.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr std::string_view kStyle =
    "body{font:15px/1.45 sans-serif;max-width:1000px;margin:2em auto;padding:0 1em;color:#222}"
    "pre{background:#f5f6f8;padding:1em;overflow-x:auto;font-size:13px}svg{max-width:100%;height:auto}"
    "table{border-collapse:collapse;font-size:13px}th{text-align:left}"
    "td,th{padding:2px 14px 2px 0;border-bottom:1px solid #e4e4e4;white-space:pre-wrap}"
    ".r{text-align:right;white-space:nowrap}";

std::string section_html(const ReportSection& section) {
  std::string html = "<p>" + markup_text(section.lead) + "</p>\n<table>";
  for (const auto& row : section.rows) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool right = i < section.alignment.size() && section.alignment[i] == 'r';
      html += fmt::format("<{0}{1}>{2}</{0}>", &row == &section.rows[0] ? "th" : "td", right ? " class=\"r\"" : "",
                          markup_text(row[i]));
    }
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

/// In MiB, thinned to the greatest of each stretch.
ChartLine peaks(std::string name, const std::vector<std::int64_t>& bytes) {
  constexpr std::size_t kMostPoints = 600;
  ChartLine line{std::move(name), std::vector<std::optional<double>>(std::min(bytes.size(), kMostPoints))};
  for (std::size_t step = 0; step < bytes.size(); ++step) {
    std::optional<double>& value = line.values[step * line.values.size() / bytes.size()];
    value = std::max(value.value_or(0), static_cast<double>(bytes[step]) / (1 << 20));
  }
  return line;
}

Chart memory_chart(std::string title, const Plan& plan) {
  const Occupancy bytes = occupancy(plan);
  Chart chart{std::move(title),
              "task",
              {},
              {peaks("alive, spilled or not", bytes.alive), peaks("on chip", bytes.held),
               peaks("budget", std::vector(bytes.held.size(), plan.machine.vtcm.count()))}};
  for (int quarter = 0; quarter <= 4; ++quarter)
    chart.x_labels.push_back(format_count(std::ssize(plan.steps) * quarter / 4));
  return chart;
}

}  // namespace

std::string html_page(const std::string& title, const std::string& summary, const std::vector<Chart>& charts,
                      const std::vector<ReportSection>& sections) {
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><title>{0}</title><style>{1}</style></head>\n"
      "<body><h1>{0}</h1>\n<pre>",
      markup_text(title), kStyle);
  for (std::string_view rest = summary; !rest.empty();) html += markup_text(take_until(rest, '\n')) + "\n";
  html += "</pre>\n" + charts_svg(charts);
  for (const ReportSection& section : sections) html += section_html(section);
  return html + "</body></html>\n";
}

std::string answer_page(const Answer& answer) {
  constexpr std::size_t kMostRows = 200;
  std::vector<Chart> charts;
  if (answer.forecast) charts.push_back(memory_chart("MiB in the plan behind the forecast", answer.forecast->plan));
  charts.push_back(memory_chart("MiB in the best plan hexfit found", answer.plan));
  return html_page("hexfit: " + answer.model.name, first_screen(answer), charts,
                   explain(answer, std::nullopt, kMostRows).sections);
}

}  // namespace hexfit
