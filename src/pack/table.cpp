#include "pack/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string_view>

#include "base/csv.h"
#include "base/text.h"

namespace hexfit::pack {
namespace {

constexpr auto kColumns = std::to_array<std::string_view>({"id", "lower", "upper", "size", "alignment", "hint", "gaps",
                                                           "offset", "buffer", "buffer_id", "start", "begin", "end",
                                                           "size_bytes", "alignment_bytes", "offset_bytes"});

struct Columns {
  explicit Columns(CsvReader& csv)
      : id(csv.require({"id", "buffer", "buffer_id"})),
        lower(csv.require({"lower", "start", "begin"})),
        upper(csv.require({"upper", "end"})),
        size(csv.require({"size", "size_bytes"})),
        alignment(csv.find({"alignment", "alignment_bytes"})),
        hint(csv.find({"hint"})),
        gaps(csv.find({"gaps"})),
        offset(csv.find({"offset", "offset_bytes"})),
        inclusive(csv.header()[upper] == "end") {}

  std::size_t id, lower, upper, size;
  std::optional<std::size_t> alignment, hint, gaps, offset;
  bool inclusive;  // Lifetimes and gaps name their last instant, not the one after.
};

bool take_number(std::string_view& text, std::int64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc{};
}

bool take_mark(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

std::vector<Gap> parse_gaps(const CsvReader& csv, std::string_view cell) {
  std::vector<Gap> gaps;
  for (std::string_view text = trimmed(cell); !text.empty(); text = trimmed(text)) {
    Gap& gap = gaps.emplace_back();
    bool sound = take_number(text, gap.lower) && take_mark(text, '-') && take_number(text, gap.upper);
    if (sound && take_mark(text, '@')) {
      sound = take_number(text, gap.window_lower) && take_mark(text, ':') && take_number(text, gap.window_upper);
    }
    if (!sound || !(text.empty() || text.starts_with(' '))) {
      throw csv.error(fmt::format(R"(cannot read the gaps "{}")", printable(cell.substr(0, 80))),
                      "write each as 2-5, or as 2-5@0:64 to keep some bytes, with spaces between them");
    }
  }
  return gaps;
}

std::optional<std::int64_t> integer_if_given(const CsvReader& csv, std::optional<std::size_t> column) {
  return column && !csv.empty(*column) ? std::optional(csv.integer(*column)) : std::nullopt;
}

Buffer parse_buffer(const CsvReader& csv, const Columns& columns) {
  Buffer buffer{csv.integer(columns.lower), csv.integer(columns.upper), csv.integer(columns.size),
                integer_if_given(csv, columns.alignment).value_or(1), integer_if_given(csv, columns.offset)};
  if (columns.gaps) buffer.gaps = parse_gaps(csv, csv.text(*columns.gaps));
  if (columns.inclusive) {
    const auto advance = [&](std::int64_t& end) {
      if (end == INT64_MAX) throw csv.error("an inclusive end overflows 64 bits");
      ++end;
    };
    advance(buffer.upper);
    for (Gap& gap : buffer.gaps) advance(gap.upper);
  }
  try {
    check_buffer(buffer);
  } catch (const BadInput& error) {
    throw csv.error(error.what(), error.fix());
  }
  return buffer;
}

// MiniMalloc's callers split on commas and know no quotes, so an id gets them only if it could not be read back.
std::string id_cell(const std::string& id) {
  const bool plain = id.find_first_of(",\r\n") == std::string::npos && !trimmed(id).starts_with('"');
  return plain ? id : csv_cell(id, Formulas::kKeep);
}

std::string gaps_cell(const Buffer& buffer) {
  std::string cell;
  for (const Gap& gap : buffer.gaps) {
    cell += fmt::format("{}{}-{}", cell.empty() ? "" : " ", gap.lower, gap.upper);
    if (gap.window_upper > 0) cell += fmt::format("@{}:{}", gap.window_lower, gap.window_upper);
  }
  return cell;
}

}  // namespace

Table parse_table(std::string text, const std::string& source) {
  CsvReader csv(std::move(text), source, kColumns);
  const Columns columns(csv);
  Table table{.ignored_columns = csv.ignored_columns()};
  const auto others = [unused = csv.unused_columns()](const auto& cell) {
    std::string text;
    for (const std::size_t column : unused) text += ',' + csv_cell(cell(column), Formulas::kKeep);
    return text;
  };
  table.other_titles = others([&](std::size_t column) { return csv.title(column); });
  while (csv.next()) {
    if (!table.other_titles.empty())
      table.other_cells.push_back(others([&](std::size_t column) { return csv.text(column); }));
    table.buffers.push_back(parse_buffer(csv, columns));
    table.ids.push_back(csv.text(columns.id));
    table.hints.push_back(std::max<std::int64_t>(integer_if_given(csv, columns.hint).value_or(-1), -1));
  }
  return table;
}

std::string format_table(const Table& table, std::span<const std::int64_t> offsets, bool keep_others) {
  keep_others &= !table.other_titles.empty();
  const bool alignments = std::ranges::any_of(table.buffers, [](const Buffer& b) { return b.alignment != 1; });
  const bool hints = std::ranges::any_of(table.hints, [](std::int64_t hint) { return hint >= 0; });
  const bool gaps = std::ranges::any_of(table.buffers, [](const Buffer& b) { return !b.gaps.empty(); });
  std::string text = fmt::format("id,lower,upper,size,{}{}{}offset{}\n", alignments ? "alignment," : "",
                                 hints ? "hint," : "", gaps ? "gaps," : "", keep_others ? table.other_titles : "");
  for (std::size_t row = 0; row < table.buffers.size(); ++row) {
    const Buffer& buffer = table.buffers[row];
    text += fmt::format("{},{},{},{},", id_cell(table.ids[row]), buffer.lower, buffer.upper, buffer.size);
    if (alignments) text += fmt::format("{},", buffer.alignment);
    if (hints) text += fmt::format("{},", table.hints[row]);
    if (gaps) text += gaps_cell(buffer) + ',';
    text += fmt::format("{}{}\n", offsets[row], keep_others ? std::string_view(table.other_cells[row]) : "");
  }
  return text;
}

}  // namespace hexfit::pack
