// Pictures of a packing: time runs to the right and addresses upwards.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/markup.h"
#include "pack/problem.h"
#include "pack/table.h"

namespace hexfit::pack {
namespace {

/// In a unit square, from its bottom left corner.
struct Rectangle {
  std::size_t buffer;
  double left, bottom, width, height;
};

struct Picture {
  std::int64_t first_time = 0, last_time = 0;
  std::vector<Rectangle> boxes;
};

Picture lay_out(const Table& table, std::span<const std::int64_t> offsets, std::int64_t height) {
  Picture picture;
  if (table.buffers.empty()) return picture;
  picture.first_time = std::ranges::min(table.buffers, {}, &Buffer::lower).lower;
  picture.last_time = std::ranges::max(table.buffers, {}, &Buffer::upper).upper;
  const auto elapsed = [](std::int64_t from, std::int64_t to) { return static_cast<double>(__int128{to} - from); };
  const double duration = elapsed(picture.first_time, picture.last_time);
  const auto share = [&](std::int64_t bytes) { return static_cast<double>(bytes) / static_cast<double>(height); };
  for (std::size_t index = 0; index < table.buffers.size(); ++index) {
    std::vector<Holding> holdings;
    append_holdings(table.buffers[index], holdings);
    for (const Holding& held : holdings) {
      picture.boxes.push_back({index, elapsed(picture.first_time, held.lower) / duration,
                               share(offsets[index] + held.bottom), elapsed(held.lower, held.upper) / duration,
                               share(held.top - held.bottom)});
    }
  }
  return picture;
}

// Steps of about the golden angle keep neighbours apart.
std::size_t hue(std::size_t buffer) { return buffer * 137 % 360; }

}  // namespace

std::string draw_svg(const Table& table, std::span<const std::int64_t> offsets, std::int64_t height) {
  constexpr double kWidth = 1200, kHeight = 640;
  const Picture picture = lay_out(table, offsets, height);
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="-24 -28 1236 696" font-family="sans-serif" font-size="14">
<rect x="-24" y="-28" width="1236" height="696" fill="white"/>
<text y="-8">{} bytes</text><text x="-6" y="640" text-anchor="end">0</text>
<text y="660">time {}</text><text x="1200" y="660" text-anchor="end">{}</text>
<g stroke="#333" stroke-width="{}">
)",
      height, picture.first_time, picture.last_time, picture.boxes.size() > 5000 ? 0 : 0.4);
  for (const Rectangle& box : picture.boxes) {
    const Buffer& buffer = table.buffers[box.buffer];
    svg += fmt::format(R"svg(<rect x="{:.6g}" y="{:.6g}" width="{:.4g}" height="{:.4g}" fill="hsl({},55%,70%)">)svg",
                       kWidth * box.left, kHeight * (1 - box.bottom - box.height), kWidth * box.width,
                       kHeight * box.height, hue(box.buffer));
    svg +=
        fmt::format("<title>{}: {} bytes at {}, during [{}, {})</title></rect>\n", markup_text(table.ids[box.buffer]),
                    buffer.size, offsets[box.buffer], buffer.lower, buffer.upper);
  }
  return svg + R"(</g>
<rect width="1200" height="640" fill="none" stroke="black"/>
</svg>
)";
}

std::string draw_latex(const Table& table, std::span<const std::int64_t> offsets, std::int64_t height) {
  std::string latex = "\\documentclass[tikz]{standalone}\n\\begin{document}\n\\begin{tikzpicture}[x=16cm, y=9cm]\n";
  for (const Rectangle& box : lay_out(table, offsets, height).boxes) {
    latex += fmt::format("\\draw[fill=blue!{}] ({:.5f}, {:.5f}) rectangle +({:.5f}, {:.5f});\n",
                         10 + hue(box.buffer) / 8, box.left, box.bottom, box.width, box.height);
  }
  return latex + "\\draw (0, 0) rectangle (1, 1);\n\\end{tikzpicture}\n\\end{document}\n";
}

}  // namespace hexfit::pack
