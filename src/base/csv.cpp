#include "base/csv.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>
#include <utility>

#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr int kMostTitleRows = 50;
constexpr std::size_t kMostShown = 40;  // Bytes of a bad cell.

std::string column_name(std::string_view cell) {
  std::string name = lower_case(trimmed(cell));
  std::erase_if(name, [](char c) { return std::string_view("()[]").find(c) != std::string_view::npos; });
  std::ranges::replace_if(name, [](char c) { return c == ' ' || c == '-'; }, '_');
  return name;
}

bool is_blank(std::string_view cell) { return trimmed(cell).empty(); }
bool ends_line(char c) { return c == '\n' || c == '\r'; }

template <typename Number>
std::errc parse_whole(std::string_view text, Number& number) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

bool all_digits(std::string_view text) { return text.find_first_not_of("0123456789") == std::string_view::npos; }

/// 4.096E+03 as 4096. Nothing if it has a fraction, or may have been rounded to fit a cell, as 1.05E+06 may.
std::optional<std::string> without_exponent(std::string_view text) {
  const std::size_t letter = text.find_first_of("eE");
  std::size_t exponent = 0;
  if (letter == std::string_view::npos || parse_whole(text.substr(letter + 1), exponent) != std::errc{})
    return std::nullopt;
  const std::size_t point = std::min(text.find('.'), letter);
  const std::string_view fraction = text.substr(0, letter).substr(std::min(point + 1, letter));
  if (fraction.size() < exponent || fraction.find_first_not_of('0', exponent) != std::string_view::npos)
    return std::nullopt;
  return std::string(text.substr(0, point)).append(fraction.substr(0, exponent));
}

/// Whether the mark at `at` could stand between thousands, as in 1,250.
bool may_part_thousands(std::string_view number, std::size_t at) {
  return at >= 1 && at <= 3 && number[0] != '0' && number.size() == at + 4 && all_digits(number.substr(at + 1));
}

}  // namespace

CsvReader::CsvReader(std::string text, std::string_view source, std::span<const std::string_view> known)
    : text_(std::move(text)), source_(printable(source)) {
  find_header(known);
  titles_ = cells_;
  std::ranges::transform(cells_, std::back_inserter(header_), column_name);
  while (header_.back().empty()) header_.pop_back();
  used_.resize(header_.size());
}

void CsvReader::find_header(std::span<const std::string_view> known) {
  const auto is_known = [&](const std::string& cell) { return contains(known, column_name(cell)); };
  std::ptrdiff_t most = 0;
  char best_delimiter = ',';
  int best_row = 0;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    rewind(delimiter);
    // A row that cannot be read means the wrong delimiter, or a fault that `next` will meet again and report.
    for (int row = 0; row <= kMostTitleRows && read_row() == Scan::kRow; ++row) {
      const auto count = std::ranges::count_if(cells_, is_known);
      if (count > most) std::tie(most, best_delimiter, best_row) = std::tuple(count, delimiter, row);
    }
  }
  if (most == 0) {
    throw BadInput(fmt::format("{} {}", source_, is_blank(text_) ? "is empty" : "has no header row"),
                   fmt::format("start it with a row of column names, from: {}", fmt::join(known, ", ")));
  }
  rewind(best_delimiter);
  for (int row = 0; row <= best_row; ++row) read_row();
}

void CsvReader::rewind(char delimiter) {
  delimiter_ = delimiter;
  position_ = 0;
  next_line_ = 1;
}

// Reads the next row that is not blank.
CsvReader::Scan CsvReader::read_row() {
  while (position_ < text_.size()) {
    line_ = next_line_++;
    cells_.clear();
    for (bool more = true; more; ++position_) {
      std::string& cell = cells_.emplace_back();
      const std::size_t start = position_;
      while (text_[position_] == ' ') ++position_;
      const std::string_view running = runs_on_ && cells_.size() == header_.size() ? running_cell() : "";
      const bool quoted = running.empty() && text_[position_] == '"';
      position_ += running.size();
      if (quoted && !read_quoted(cell)) return Scan::kOpenQuote;
      const std::size_t rest = position_;
      while (position_ < text_.size() && text_[position_] != delimiter_ && !ends_line(text_[position_])) ++position_;
      if (!quoted) cell.assign(text_, start, position_ - start);
      if (quoted && !is_blank(std::string_view(text_).substr(rest, position_ - rest))) return Scan::kTextAfterQuote;
      more = text_[position_] == delimiter_;
      if (text_[position_] == '\r' && text_[position_ + 1] == '\n') ++position_;
    }
    if (!std::ranges::all_of(cells_, is_blank)) return Scan::kRow;
  }
  return Scan::kEnd;
}

// The rest of the line, without empty cells at its end. Nothing if a spreadsheet has put it in quotes.
std::string_view CsvReader::running_cell() const {
  std::string_view rest = std::string_view(text_).substr(position_);
  rest = rest.substr(0, rest.find_first_of("\r\n"));
  while (rest.ends_with(delimiter_) || rest.ends_with(' ')) rest.remove_suffix(1);
  return rest.starts_with('"') && rest.ends_with('"') ? "" : rest;
}

// Returns false if the quote is never closed.
bool CsvReader::read_quoted(std::string& cell) {
  while (true) {
    const std::size_t close = text_.find('"', position_ + 1);
    if (close == std::string::npos) return false;
    cell.append(text_, position_ + 1, close - position_ - 1);
    position_ = close + 1;
    if (text_[position_] != '"') break;
    cell += '"';
  }
  next_line_ += std::ranges::count(cell, '\n');
  return true;
}

std::optional<std::size_t> CsvReader::find(std::initializer_list<std::string_view> names) {
  std::optional<std::size_t> found;
  for (std::size_t column = 0; column < header_.size(); ++column) {
    if (!contains(names, header_[column])) continue;
    if (found) {
      throw error(fmt::format(R"(the columns "{}" and "{}" mean the same)", header_[*found], header_[column]),
                  "remove one of them");
    }
    found = column;
    used_[column] = true;
  }
  return found;
}

std::size_t CsvReader::require(std::initializer_list<std::string_view> names) {
  if (const auto column = find(names)) return *column;
  throw error(fmt::format(R"(the header has no column "{}")", fmt::join(names.begin(), names.end(), R"(" or ")")),
              fmt::format("add it, or rename one of: {}",
                          printable(fmt::format("{}", fmt::join(header_, ", ")).substr(0, 10 * kMostShown))));
}

std::vector<std::size_t> CsvReader::unused_columns() const {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < used_.size(); ++column) {
    if (!used_[column]) columns.push_back(column);
  }
  return columns;
}

std::vector<std::string> CsvReader::ignored_columns() const {
  std::vector<std::string> names;
  for (std::size_t column = 0; column < header_.size(); ++column) {
    if (!used_[column] && !header_[column].empty()) names.push_back(printable(header_[column].substr(0, kMostShown)));
  }
  return names;
}

bool CsvReader::next() {
  const auto is_comment = [&] { return cells_.size() == 1 && header_.size() > 1 && cells_[0].starts_with('#'); };
  do {
    const Scan scan = read_row();
    if (scan == Scan::kEnd) return false;
    if (scan == Scan::kOpenQuote) throw error("a quote is never closed");
    if (scan == Scan::kTextAfterQuote) {
      throw error("a cell goes on after its closing quote", "write a quote inside a quoted cell twice");
    }
  } while (is_comment());
  while (cells_.size() > header_.size() && is_blank(cells_.back())) cells_.pop_back();
  if (cells_.size() != header_.size()) {
    throw error(
        fmt::format("the row has {}, and the header has {}", count_of(std::ssize(cells_), "cell"), header_.size()),
        cells_.size() > header_.size() ? fmt::format("put quotes around a cell that holds a '{}'", delimiter_)
                                       : fmt::format(R"(complete or remove the row that starts with "{}")",
                                                     printable(cells_[0].substr(0, kMostShown))));
  }
  return true;
}

bool CsvReader::empty(std::size_t column) const { return is_blank(cells_[column]); }

std::int64_t CsvReader::integer(std::size_t column) const {
  std::string_view digits = trimmed(cells_[column]);
  // Data frames write 8 as 8.0. Three zeros could be a thousand.
  for (const std::string_view zeros : {".0", ".00", ",0", ",00"}) {
    if (!digits.ends_with(zeros)) continue;
    digits.remove_suffix(zeros.size());
    break;
  }
  std::int64_t number = 0;
  const std::errc result = parse_whole(without_exponent(digits).value_or(std::string(digits)), number);
  if (result == std::errc::result_out_of_range) throw bad_cell(column, "a number that fits 64 bits", "");
  if (result != std::errc{})
    throw bad_cell(column, "a whole number", "write all its digits, with no separators or units");
  return number;
}

double CsvReader::real(std::size_t column) {
  const std::string_view cell = trimmed(cells_[column]);
  std::string digits(cell);
  if (delimiter_ != ',') std::ranges::replace(digits, ',', '.');
  double number = 0;
  if (parse_whole(digits, number) != std::errc{} || !std::isfinite(number)) {
    throw bad_cell(column, "a number", "write it like 1234.5: no separators or units");
  }
  if (const std::size_t at = cell.find_first_of(".,"); at != std::string_view::npos) {
    if (marks_.find(cell[at]) == std::string::npos) marks_ += cell[at];
    has_thousands_ |= may_part_thousands(cell, at);
  }
  if (marks_.size() > 1 && has_thousands_) {
    throw error("the numbers up to here have both points and commas, so one like 1,250 or 1.250 could mean two things",
                "use one decimal mark, and none between thousands");
  }
  return number;
}

BadInput CsvReader::error(std::string_view cause, std::string fix) const {
  return BadInput(fmt::format("{}, line {}: {}", source_, line_, cause), std::move(fix));
}

BadInput CsvReader::bad_cell(std::size_t column, std::string_view expected, std::string fix) const {
  const std::string name = printable(header_[column]);
  if (empty(column)) return error(fmt::format("{} is empty", name));
  const std::string_view cell = trimmed(cells_[column]);
  return error(fmt::format(R"({} is "{}{}", not {})", name, printable(cell.substr(0, kMostShown)),
                           cell.size() > kMostShown ? "..." : "", expected),
               std::move(fix));
}

std::string csv_cell(std::string_view text, Formulas formulas) {
  double number = 0;
  const bool formula = formulas == Formulas::kDisarm && text.find_first_of("=+-@\t\r") == 0 &&
                       (parse_whole(text, number) != std::errc{} || !std::isfinite(number));
  const bool quoted = text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  std::string cell = quoted ? "\"" : "";
  if (formula) cell += '\'';
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  if (quoted) cell += '"';
  return cell;
}

std::string csv_row(std::span<const std::string> cells, Formulas formulas) {
  const auto quoted = mapped(cells, [&](const std::string& cell) { return csv_cell(cell, formulas); });
  return fmt::format("{}\n", fmt::join(quoted, ","));
}

}  // namespace hexfit
