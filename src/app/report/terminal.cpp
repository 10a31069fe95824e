#include "app/report/terminal.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"

namespace hexfit {
namespace {

constexpr std::size_t kColumns = 100;

std::size_t characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

/// Where the word at the front ends. An option keeps its value on its line, so that both can be copied.
std::size_t word_end(std::string_view text) {
  const std::size_t end = text.find(' ');
  return std::min(text.starts_with("--") && end != std::string_view::npos ? text.find(' ', end + 1) : end, text.size());
}

}  // namespace

std::string paragraph(std::string_view text, int indent) {
  const std::string shown = printable(text);
  std::string wrapped;
  std::size_t column = 0;
  for (std::string_view rest = shown; !rest.empty();) {
    const std::string_view word = rest.substr(0, word_end(rest));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    if (!wrapped.empty()) {
      const bool breaks = column + 1 + characters(word) > kColumns;
      wrapped += breaks ? "\n" + std::string(indent, ' ') : " ";
      column = breaks ? indent : column + 1;
    }
    wrapped += word;
    column += characters(word);
  }
  return wrapped + "\n";
}

std::string table(const Rows& rows, std::string_view alignment) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters(printable(row[i])));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - characters(cell), ' ');
      const bool right = i < alignment.size() && alignment[i] == 'r';
      line += fmt::format("  {}{}", right ? padding : cell, right ? cell : padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string bytes_or_nothing(std::int64_t bytes) { return bytes > 0 ? format_bytes(bytes) : "nothing"; }

std::string format_count(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string format_figure(double value) {
  if (!std::isfinite(value) || value == 0 || std::abs(value) > 1e15) return fmt::format("{:.2g}", value);
  if (std::abs(value) >= 9.95) return format_count(std::llround(value));
  return fmt::format("{:.{}f}", value, 1 - static_cast<int>(std::floor(std::log10(std::abs(value)))));
}

std::string format_share(std::int64_t part, std::int64_t whole) {
  return format_percent(whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole));
}

std::string format_percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share != 0 && std::abs(100 * share) < 9.95 ? 1 : 0);
}

std::string warning_lines(std::string_view label, const std::vector<Warning>& warnings) {
  constexpr int kShownOfAKind = 3;
  std::map<std::string, int> counts;
  std::string text;
  for (const Warning& warning : warnings) {
    if (++counts[warning.code] > kShownOfAKind) continue;
    const bool names_node = !warning.node.empty() && warning.message.find(warning.node) == std::string::npos;
    text +=
        paragraph(fmt::format("{}: {}{}", label, warning.message, names_node ? " (at " + warning.node + ")" : ""), 2);
    if (!warning.fix.empty()) text += "  fix: " + paragraph(warning.fix, 7);
  }
  for (const auto& [code, count] : counts) {
    if (count <= kShownOfAKind) continue;
    text += fmt::format("{}: {} more of the kind {}; --json lists them all.\n", label, count - kShownOfAKind, code);
  }
  return text;
}

std::string note_lines(const std::vector<std::string>& notes) {
  std::string text;
  for (const std::string& note : notes) text += paragraph("Note: " + note, 2);
  return text;
}

}  // namespace hexfit
