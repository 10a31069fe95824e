#include "app/report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "app/optimize/optimize.h"
#include "app/report/explanation.h"
#include "app/report/page_data.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "base/embedded.h"
#include "base/markup.h"
#include "base/text.h"
#include "qualcomm/quantize/risks.h"

namespace hexfit {
namespace {

/// They share one scope, and each comes after those that it uses.
constexpr std::array kScripts{"text.js",   "plan.js",     "view.js",  "plot.js",    "time_charts.js", "timeline.js",
                              "memory.js", "roofline.js", "table.js", "verdict.js", "main.js"};

std::string_view web_file(std::string_view name) { return embedded_text(fmt::format("src/app/report/web/{}", name)); }

/// Replaces each `{{name}}` of a template. What goes in is not searched again.
std::string filled_template(std::string_view text, const std::map<std::string_view, std::string_view>& parts) {
  std::string page;
  for (std::size_t open = text.find("{{"); open != std::string_view::npos; open = text.find("{{")) {
    const std::size_t close = text.find("}}", open);
    page.append(text.substr(0, open)).append(parts.at(text.substr(open + 2, close - open - 2)));
    text.remove_prefix(close + 2);
  }
  return page.append(text);
}

std::string screen_html(std::string_view screen) {
  std::string html;
  while (!screen.empty()) html += markup_text(take_until(screen, '\n')) + "\n";
  return html;
}

std::string section_html(const ReportSection& section) {
  std::string html = "<p>" + markup_text(section.lead) + "</p>\n<table>";
  for (const auto& row : section.rows) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool right = i < section.alignment.size() && section.alignment[i] == 'r';
      html += fmt::format("<{0}{1}>{2}</{0}>", &row == &section.rows[0] ? "th" : "td", right ? " class=\"number\"" : "",
                          markup_text(row[i]));
    }
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

/// Without a `<`, no name can end the script element that holds the JSON.
std::string inert_json(const Json& json) {
  std::string text;
  for (const char letter : json.dump(-1)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

/// One column of the page.
Json page_side(const char* label, const Answer& answer) {
  Json side = Json::object({{"label", label}, {"headline", headline(answer)}});
  side["answer"] = plan_json(answer);
  side["broken"] = std::ranges::any_of(answer.warnings, shows_broken_scales);
  side["answer"]["time"]["layers"] = Json();  // The plans have them, in less room.
  if (const auto& forecast = answer.forecast) {
    side["answer"]["forecast"]["time"]["layers"] = Json();
    side["forecast"] = page_data(forecast->plan, forecast->timing_input, forecast->estimate);
  }
  side["own"] = page_data(answer.plan, timing_input(answer.plan, answer.model.caches), answer.estimate);
  return side;
}

/// `answer` is the last of the sides.
std::string report_page(const Answer& answer, const std::string& screen, Json::List sides, Json rewrites) {
  constexpr std::size_t kMostRows = 200;
  Json data = Json::object({{"opens_on", answer.judged_forecast() != nullptr ? "forecast" : "own"}});
  data["rewrites"] = std::move(rewrites);
  data["sides"] = std::move(sides);
  std::string script;
  for (const char* name : kScripts) script += web_file(name);
  std::string explanation;
  for (const ReportSection& section : explain(answer, std::nullopt, kMostRows).sections)
    explanation += section_html(section);
  return filled_template(web_file("report.html"), {{"title", markup_text(answer.model.name)},
                                                   {"style", web_file("page.css")},
                                                   {"screen", screen_html(screen)},
                                                   {"explanation", explanation},
                                                   {"data", inert_json(data)},
                                                   {"script", script}});
}

}  // namespace

std::string answer_page(const Answer& answer, const std::string& screen) {
  Json::List sides;
  sides.push_back(page_side("", answer));
  return report_page(answer, screen, std::move(sides), Json());
}

std::string optimized_page(const Optimized& result, const std::string& screen) {
  Json::List sides;
  if (result.before) sides.push_back(page_side("Before", *result.before));
  sides.push_back(page_side("After", result.after));
  const auto applied = [](const rewrite::Applied& one) {
    return Json::object({{"name", one.rewrite->name},
                         {"summary", one.rewrite->summary},
                         {"count", one.count},
                         {"saved_ms", one.saved_ms}});
  };
  return report_page(result.after, screen, std::move(sides),
                     Json::object({{"applied", Json::list(result.applied, applied)},
                                   {"repaired", result.is_repaired()},
                                   {"io_changes", result.io_changes.size()}}));
}

std::string chart_page(const std::string& title, const std::string& screen, const std::vector<Chart>& charts) {
  return filled_template(web_file("charts.html"), {{"title", markup_text(title)},
                                                   {"style", web_file("page.css")},
                                                   {"screen", screen_html(screen)},
                                                   {"charts", charts_svg(charts)}});
}

}  // namespace hexfit
