// Tables as people and spreadsheets save them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace hexfit {

/// Takes commas, semicolons, tabs or bars; any line ending; quotes; blank rows; and title rows above the header.
/// Column names are matched in lower case, with underscores for inner spaces and hyphens and without brackets:
/// "Latency (ms)" is latency_ms.
class CsvReader {
 public:
  /// `text` comes from `read_text`, and `source` names it in errors. The header is the row near the top that holds
  /// the most of the `known` names; other columns are allowed.
  CsvReader(std::string text, std::string_view source, std::span<const std::string_view> known);

  [[nodiscard]] const std::vector<std::string>& header() const { return header_; }

  /// The column with one of these names. Throws if there are two.
  [[nodiscard]] std::optional<std::size_t> find(std::initializer_list<std::string_view> names);
  /// Also throws if there is none.
  [[nodiscard]] std::size_t require(std::initializer_list<std::string_view> names);
  /// The printable names of the columns that neither of those has returned.
  [[nodiscard]] std::vector<std::string> ignored_columns() const;

  /// Their positions, and a column's title as it is written.
  [[nodiscard]] std::vector<std::size_t> unused_columns() const;
  [[nodiscard]] const std::string& title(std::size_t column) const { return titles_[column]; }

  /// For a writer that quotes nothing: from here on, a row's last cell is all the rest of its line.
  void let_last_cell_run_on() { runs_on_ = true; }

  /// Moves to the next row, if there is one. Throws if its cells do not match the header's.
  bool next();

  /// As written, with any spaces, but without quotes.
  [[nodiscard]] const std::string& text(std::size_t column) const { return cells_[column]; }
  [[nodiscard]] bool empty(std::size_t column) const;
  [[nodiscard]] std::int64_t integer(std::size_t column) const;
  /// Finite. A decimal comma is taken where commas do not separate the cells. Throws if a table has both
  /// marks and one may stand between thousands: 1,250 beside 0.5.
  [[nodiscard]] double real(std::size_t column);

  /// Where the row starts, from 1.
  [[nodiscard]] std::int64_t line() const { return line_; }
  /// An error that names the file and this row's line.
  [[nodiscard]] BadInput error(std::string_view cause, std::string fix = {}) const;

 private:
  /// The last two are rows that cannot be read.
  enum class Scan { kRow, kEnd, kOpenQuote, kTextAfterQuote };

  void find_header(std::span<const std::string_view> known);
  void rewind(char delimiter);
  Scan read_row();
  [[nodiscard]] std::string_view running_cell() const;
  bool read_quoted(std::string& cell);
  [[nodiscard]] BadInput bad_cell(std::size_t column, std::string_view expected, std::string fix) const;

  std::string text_, source_;
  char delimiter_ = ',';
  bool runs_on_ = false;
  std::size_t position_ = 0;
  std::int64_t line_ = 1, next_line_ = 1;
  std::vector<std::string> titles_, header_, cells_;
  std::vector<bool> used_;      ///< By column.
  std::string marks_;           ///< Which of the point and the comma the reals so far have had.
  bool has_thousands_ = false;  ///< Whether one of those could stand between thousands.
};

/// Whether to put an apostrophe before text that a spreadsheet would run as a formula. Numbers never get one.
enum class Formulas { kKeep, kDisarm };

/// The text as one cell, in quotes if it needs them.
[[nodiscard]] std::string csv_cell(std::string_view text, Formulas formulas = Formulas::kDisarm);

/// The cells between commas, and a line feed.
[[nodiscard]] std::string csv_row(std::span<const std::string> cells, Formulas formulas = Formulas::kDisarm);

}  // namespace hexfit
