#include "app/report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/markup.h"

namespace hexfit {
namespace {

constexpr int kWidth = 900;
constexpr int kHeight = 290;
constexpr double kLeft = 60;
constexpr double kRight = 650;
constexpr double kTop = 36;
constexpr double kBottom = 240;
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444"};

std::string label(double x, double y, std::string_view anchor, std::string_view text,
                  std::string_view colour = "#333") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)", x, y, anchor, colour,
                     markup_text(text));
}

double x_of(std::size_t i, std::size_t count) {
  return kLeft + (kRight - kLeft) * (count < 2 ? 0.5 : static_cast<double>(i) / static_cast<double>(count - 1));
}

/// 1, 2 or 5 times a power of ten, so that at most five of them reach `most`.
double tick_for(double most) {
  const double power = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= most) return factor * power;
  }
  return 10 * power;
}

std::string line_svg(const ChartLine& line, double top, std::size_t number) {
  constexpr std::size_t kMostDots = 40;
  constexpr std::size_t kMostNames = 13;
  const char* colour = kColours[number % kColours.size()];
  std::string path;
  std::string marks;
  for (std::size_t i = 0; i < line.values.size(); ++i) {
    if (!line.values[i]) continue;
    const double x = x_of(i, line.values.size());
    const double y = kBottom - (kBottom - kTop) * *line.values[i] / top;
    path += fmt::format("{}{:.1f} {:.1f}", i > 0 && line.values[i - 1] ? 'L' : 'M', x, y);
    if (line.values.size() <= kMostDots)
      marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)", x, y, colour);
  }
  if (number < kMostNames)
    marks += label(kRight + 20, kTop + 4 + 17 * static_cast<double>(number), "start", line.name, colour);
  return fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="1.8"{}><title>{}</title></path>{})", path,
                     colour, number >= kColours.size() ? R"( stroke-dasharray="5 3")" : "", markup_text(line.name),
                     marks);
}

std::string chart_svg(const Chart& chart) {
  double most = 0;
  for (const ChartLine& line : chart.lines) {
    for (const std::optional<double>& value : line.values) most = std::max(most, value.value_or(0));
  }
  const double tick = tick_for(most > 0 ? most : 1);
  const int ticks = std::max(1, static_cast<int>(std::ceil(most / tick)));
  std::string svg = R"(<g font-weight="bold">)" + label(kLeft, 20, "start", chart.title) + "</g>";
  for (int i = 0; i <= ticks; ++i) {
    const double y = kBottom - (kBottom - kTop) * i / ticks;
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)", kLeft, y, kRight) +
           label(kLeft - 8, y + 4, "end", fmt::format("{:g}", i * tick));
  }
  const std::size_t every = 1 + chart.x_labels.size() / 12;
  for (std::size_t i = 0; i < chart.x_labels.size(); i += every) {
    svg += label(x_of(i, chart.x_labels.size()), kBottom + 18, "middle", chart.x_labels[i]);
  }
  svg += label((kLeft + kRight) / 2, kBottom + 38, "middle", chart.x_title);
  for (std::size_t i = 0; i < chart.lines.size(); ++i) svg += line_svg(chart.lines[i], tick * ticks, i);
  return svg;
}

}  // namespace

std::string charts_svg(const std::vector<Chart>& charts) {
  const std::size_t height = kHeight * charts.size();
  std::string svg =
      fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                  R"(font-family="sans-serif" font-size="13"><rect width="{0}" height="{1}" fill="#fff"/>)",
                  kWidth, height);
  for (std::size_t i = 0; i < charts.size(); ++i) {
    svg += fmt::format("\n<g transform=\"translate(0 {})\">{}</g>", kHeight * i, chart_svg(charts[i]));
  }
  return svg + "\n</svg>\n";
}

}  // namespace hexfit
