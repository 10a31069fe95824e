#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "qualcomm/compiler/figures.h"

namespace hexfit {
namespace {

using Field = VendorGraph::Count VendorGraph::*;
constexpr std::array<std::pair<std::string_view, Field>, 4> kTotals{{{"spill_bytes", &VendorGraph::spill},
                                                                     {"fill_bytes", &VendorGraph::fill},
                                                                     {"read_total_bytes", &VendorGraph::read_total},
                                                                     {"write_total_bytes", &VendorGraph::write_total}}};
constexpr std::int64_t kMostBytes = std::int64_t{1} << 50;

bool in_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// What follows `key=` on a line, if that key is on it.
std::optional<std::string_view> value_text(std::string_view line, std::string_view key) {
  const std::size_t at = line.find(key);
  if (at == std::string_view::npos || (at > 0 && in_word(line[at - 1]))) return std::nullopt;
  const std::string_view rest = trimmed(line.substr(at + key.size()));
  return rest.starts_with('=') ? std::optional(trimmed(rest.substr(1))) : std::nullopt;
}

std::optional<std::int64_t> byte_count(std::string_view text) {
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const std::string_view rest = text.substr(end - text.data());
  // "2,097,152" and "2.1e6" must not be read as 2.
  const bool goes_on = !rest.empty() && (in_word(rest[0]) || (rest.size() > 1 && rest[1] >= '0' && rest[1] <= '9'));
  return error == std::errc{} && !goes_on && count >= 0 && count <= kMostBytes ? std::optional(count) : std::nullopt;
}

}  // namespace

std::string plain_log(std::string_view text) {
  std::string plain;
  bool in_code = false;
  for (const char letter : text) {
    if (letter == '\x1b' || in_code) {
      in_code = std::isalpha(static_cast<unsigned char>(letter)) == 0 && letter != '\n';
    } else if (letter != '\0') {
      plain += letter;
    }
  }
  return plain;
}

std::vector<VendorGraph> parse_compile_log(std::string_view text, const std::string& origin) {
  const std::string log = plain_log(text);
  std::vector<VendorGraph> graphs;
  bool starts_graph = true;
  for (std::size_t first = 0, end = 0; first < log.size(); first = end + 1) {
    end = std::min(log.find_first_of("\r\n", first), log.size());
    const std::string_view line = std::string_view(log).substr(first, end - first);
    if (line.find("DDR bandwidth summary") != std::string_view::npos) starts_graph = true;
    for (const auto& [key, field] : kTotals) {
      const auto value = value_text(line, key);
      if (!value) continue;
      if (starts_graph || graphs.back().*field) graphs.emplace_back();
      starts_graph = false;
      graphs.back().*field = byte_count(*value);
      if (graphs.back().*field) continue;
      throw BadInput(
          fmt::format("{}, line {}: {} is \"{}\", which is no count of bytes", origin,
                      1 + std::ranges::count(log.substr(0, line.data() - log.data()), '\n'), key, value->substr(0, 40)),
          "pass the log as the compiler wrote it");
    }
  }
  return graphs;
}

CompileFailure logged_failure(std::string_view plain_log) {
  CompileFailure best;
  int best_score = 0;
  for (std::string_view rest = plain_log; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    for (const std::string_view mark : {"::ERROR:", "<E>"}) {
      const std::size_t at = line.find(mark);
      if (at == std::string_view::npos) continue;
      const std::string_view error = trimmed(line.substr(at + mark.size(), 400));
      const auto has = [&](std::string_view word) { return error.find(word) != std::string_view::npos; };
      if (has("GraphHtpSettings")) continue;  // Every compile logs this one.
      // The driver's lines start with the model's own name for a node, and a pass's with the compiler's.
      const int score = 1 + (has("TCM") ? 2 : 0) + (has("bytes") ? 2 : 0) + (error.starts_with('"') ? 1 : 0);
      if (score > best_score) best = {std::string(error), has("TCM")};
      best_score = std::max(best_score, score);
    }
  }
  return best;
}

VendorGraph combined(const std::vector<VendorGraph>& graphs) {
  if (graphs.empty()) return {};
  VendorGraph all = graphs[0];
  for (auto graph = graphs.begin() + 1; graph != graphs.end(); ++graph) {
    for (const auto& [key, field] : kTotals) {
      const bool known = all.*field && (*graph).*field && *(all.*field) <= kMostBytes;
      all.*field = known ? VendorGraph::Count(*(all.*field) + *((*graph).*field)) : std::nullopt;
    }
    all.spill_fill_buffer_bytes = std::max(all.spill_fill_buffer_bytes, graph->spill_fill_buffer_bytes);
  }
  return all;
}

}  // namespace hexfit
