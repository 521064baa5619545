#include "tools/input/sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/csv_rows.hpp"
#include "tools/input/line_reader.hpp"
#include "tools/input/pattern.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostRowsAboveHeader = 50;

bool is_blank(const std::string& cell) { return trim(cell).empty(); }

std::size_t filled_cells(const CsvRow& row) {
  return row.cells.size() - static_cast<std::size_t>(std::ranges::count_if(row.cells, is_blank));
}

std::vector<std::string> names_in(const CsvRow& row) {
  std::vector<std::string> names;
  for (const std::string& cell : row.cells) {
    const std::string name = column_name(cell);
    // The parser leaves the quotes on a cell that has a space before them.
    const bool is_quoted = name.size() > 1 && name.starts_with('"') && name.ends_with('"');
    names.push_back(is_quoted ? column_name(name.substr(1, name.size() - 2)) : name);
  }
  return names;
}

bool are_numbers(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [](const std::string& name) {
    return name.empty() || to_number<double>(name).has_value();
  });
}

Error at_line(std::uint64_t line, const std::string& problem) {
  return bad_input(fmt::format("line {}: {}", line, problem));
}

bool has_any_of(const CsvRow& row, const std::vector<std::string>& wanted) {
  const auto names = names_in(row);
  return std::ranges::find_first_of(names, wanted) != names.end();
}

bool has_all_of(const CsvRow& row, const std::vector<std::string>& wanted) {
  const auto names = names_in(row);
  return std::ranges::all_of(wanted,
                             [&](const auto& name) { return std::ranges::count(names, name) > 0; });
}

/// The number of cells up to the last that is filled.
std::size_t width_of(const CsvRow& row) {
  return static_cast<std::size_t>(row.cells.rend() -
                                  std::find_if_not(row.cells.rbegin(), row.cells.rend(), is_blank));
}

/// The index of the first row that is no title. A title has one cell, or else it is narrower than
/// the table and a blank row sets it off.
std::size_t first_below_titles(std::span<const CsvRow> rows) {
  const std::size_t widest = filled_cells(std::ranges::max(rows, {}, filled_cells));
  std::optional<std::size_t> first;
  for (std::size_t index = 0;; ++index) {
    // The empty cell above a column of row numbers is a part of the header.
    const bool heads_numbers = is_blank(rows[index].cells[0]) && index + 1 < rows.size() &&
                               !rows[index + 1].follows_blank_row &&
                               to_number<std::uint64_t>(rows[index + 1].cells[0]);
    const std::size_t width = filled_cells(rows[index]) + (heads_numbers ? 1 : 0);
    if (rows[index].follows_blank_row) first.reset();
    if (!first && width > 1) first = index;
    if (width >= widest) return first.value_or(index);
  }
}

/// The sheet as parsed with one candidate separator.
class Reading {
 public:
  Reading(std::string_view text, char separator, const Sheet::Hints& hints)
      : parsed_(parse_csv(text, separator)), hints_(hints) {
    if (parsed_.rows.empty()) return;
    if (hints.has_header) {
      find_header();
      return;
    }
    CsvRow header{parsed_.rows[0].line};
    while (header.cells.size() < parsed_.rows[0].cells.size())
      header.cells.push_back("column" + std::to_string(header.cells.size() + 1));
    parsed_.rows.insert(parsed_.rows.begin(), std::move(header));
  }

  bool has_names() const { return has_names_; }
  bool has_several_columns() const { return !parsed_.rows.empty() && width_of(rows()[0]) > 1; }

  Result<Sheet> sheet(bool is_separator_guessed) const {
    if (parsed_.bad_quote_at) {
      return at_line(*parsed_.bad_quote_at,
                     R"(a quoted cell does not end with its quote; write a quote within it as "")");
    }
    if (parsed_.rows.empty()) return bad_input("it is empty; its first row must name the columns");
    const std::vector<std::string> names = names_in(rows()[0]);
    RF_CHECK(check_header(names, is_separator_guessed));
    Sheet sheet{.notice = notice()};
    std::unordered_set<std::string_view> seen;
    for (const std::string& name : names) {
      if (name.empty()) continue;
      if (!seen.insert(name).second)
        return at_line(rows()[0].line, "two columns are named " + quote(name) + "; rename one");
      sheet.names.push_back(name);
    }
    if (sheet.names.empty()) return at_line(rows()[0].line, "the header names no column");
    sheet.columns.resize(sheet.names.size());
    for (const CsvRow& row : rows().subspan(1)) RF_CHECK(add(row, names, sheet));
    return sheet;
  }

 private:
  /// The header and the rows below it.
  std::span<const CsvRow> rows() const { return std::span(parsed_.rows).subspan(header_); }

  /// The header is the first row that has the names which the command uses.
  void find_header() {
    const auto top =
        std::span(parsed_.rows).first(std::min(parsed_.rows.size(), kMostRowsAboveHeader));
    const auto first_with = [&](auto has) {
      // A row of one cell comes second, since a title may be the same word as a column's name.
      const auto has_them = [&](const CsvRow& row) { return has(row, hints_.names); };
      const auto wide = std::ranges::find_if(
          top, [&](const CsvRow& row) { return filled_cells(row) > 1 && has_them(row); });
      return wide != top.end() ? wide : std::ranges::find_if(top, has_them);
    };
    auto header = hints_.names.empty() ? top.end() : first_with(has_all_of);
    has_names_ = header != top.end();
    // Accept a row with only some of the names, so that the error can name the missing column.
    if (header == top.end()) header = first_with(has_any_of);
    header_ = header != top.end() ? static_cast<std::size_t>(header - top.begin())
                                  : first_below_titles(top);
  }

  /// A row just above or below the header that could be the header too, or null.
  const CsvRow* second_header() const {
    if (has_names_)
      return rows().size() > 1 && has_all_of(rows()[1], hints_.names) ? &rows()[1] : nullptr;
    if (header_ == 0 || has_any_of(rows()[0], hints_.names)) return nullptr;
    // The row above may be a header that lacks a name, unless a blank row sets it off as a title.
    const CsvRow& above = parsed_.rows[header_ - 1];
    const bool is_like_a_header =
        filled_cells(above) > 1 || above.cells.size() == rows()[0].cells.size();
    return !rows()[0].follows_blank_row && is_like_a_header ? &above : nullptr;
  }

  Status check_header(const std::vector<std::string>& names, bool is_separator_guessed) const {
    const std::uint64_t line = rows()[0].line;
    if (const CsvRow* other = second_header()) {
      return bad_input(fmt::format(
          "lines {} and {} could each be the header; {}", std::min(line, other->line),
          std::max(line, other->line),
          has_names_ ? "delete the one that is not"
                     : "name every column in the first, or delete it if it is a title"));
    }
    if (has_names_ || !are_numbers(names)) return Ok{};
    return at_line(line, fmt::format("this should be the header, but holds numbers; give the "
                                     "columns names, or give --no-header{}",
                                     is_separator_guessed ? ", or give --colsep" : ""));
  }

  /// A warning about any rows or column that were left out but may have been data.
  std::string notice() const {
    const CsvRow& first = parsed_.rows[0];
    const bool is_surely_a_title =
        has_names_ && header_ == 1 && !are_numbers(names_in(first)) &&
        filled_cells(first) < std::max<std::size_t>(width_of(rows()[0]), 2);
    std::vector<std::string> notes;
    if (header_ > 0 && !is_surely_a_title) {
      notes.push_back(fmt::format(
          "took line {} as the header, and left out {} above it{}", rows()[0].line,
          counted(header_, "row"),
          has_names_ ? ""
                     : "; if that is wrong, use a column's name in the command, as in {name}"));
    }
    if (rows().size() == 1) return notes.empty() ? "it has no row below its header" : notes[0];
    if (drops_numbers())
      notes.emplace_back("left out the first column; to use it, name it in the header");
    return join(notes, ". It also ");
  }

  /// Whether the first column has no name, but holds numbers other than row numbers from 0 or 1.
  bool drops_numbers() const {
    std::uint64_t expected = rows()[1].cells[0] == "0" ? 0 : 1;
    const auto is_other = [&](const CsvRow& row) {
      const std::uint64_t count = expected++;
      return to_number<std::uint64_t>(row.cells[0]).value_or(count) != count;
    };
    return is_blank(rows()[0].cells[0]) && std::ranges::any_of(rows().subspan(1), is_other);
  }

  Status add(const CsvRow& row, const std::vector<std::string>& names, Sheet& sheet) const {
    const std::uint64_t header = rows()[0].line;
    if (!hints_.has_header &&
        (row.cells.size() < names.size() ||
         !std::ranges::all_of(std::span(row.cells).subspan(names.size()), is_blank))) {
      return at_line(row.line,
                     fmt::format("the row has {}, and line {} has {}; give every row the same "
                                 "number, or give --colsep",
                                 counted(row.cells.size(), "cell"), header, names.size()));
    }
    if (names.size() > 1 && names_in(row) == names)
      return at_line(row.line, "this is the header again; delete the row");
    std::size_t column = 0;
    for (std::size_t place = 0; place < std::max(names.size(), row.cells.size()); ++place) {
      const bool is_named = place < names.size() && !names[place].empty();
      if (is_named && place >= row.cells.size()) {
        return at_line(row.line,
                       fmt::format("the row ends before the column {} of the header on line {}; "
                                   "give it every cell, even if empty, or delete it",
                                   quote(names[place]), header));
      }
      // pandas and R number the rows in a first column without a name.
      if (place == 0 && !is_named && to_number<std::uint64_t>(row.cells[0])) continue;
      if (is_named) {
        sheet.columns[column++].push_back(row.cells[place]);
      } else if (place < row.cells.size() && !is_blank(row.cells[place])) {
        return at_line(
            row.line,
            fmt::format(
                "the cell {} has no name in the header on line {}; name its column, give --colsep, "
                "or quote a cell that holds the separator, with no space before the quote",
                quote(row.cells[place]), header));
      }
    }
    return Ok{};
  }

  CsvRows parsed_;
  const Sheet::Hints& hints_;
  std::size_t header_ = 0;  // The header's index among the parsed rows.
  bool has_names_ = false;  // The header has every name that the command uses.
};

}  // namespace

Result<char> parse_separator(std::string_view text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text.find_first_of("\"\r\n") != 0) return text[0];
  return bad_input(quote(text) + " is not one character, or tab");
}

Result<Sheet> Sheet::parse(std::string_view text, const Hints& hints) {
  std::string separators = ",;\t";
  // Excel names the separator in a first line such as "sep=;".
  const bool names_separator = text.starts_with("sep=") && text.find_first_of("\r\n") == 5;
  if (names_separator) separators = text[4];
  if (hints.separator) separators = *hints.separator;
  if (names_separator) text.remove_prefix(5);

  std::vector<Reading> readings;
  for (const char separator : separators) readings.emplace_back(text, separator, hints);
  const bool finds_names = std::ranges::any_of(readings, &Reading::has_names);
  const auto fits = [&](const Reading& each) { return each.has_names() == finds_names; };
  // Choose the separator that gives a header with the command's names and several columns.
  std::optional<Result<Sheet>> chosen;
  for (const Reading& reading : readings) {
    if (!fits(reading) || !reading.has_several_columns()) continue;
    Result<Sheet> sheet = reading.sheet(separators.size() > 1);
    if (sheet && chosen && *chosen)
      return bad_input(
          "more than one of comma, semicolon and tab could separate its columns; say which with "
          "--colsep");
    if (!chosen || sheet) chosen = std::move(sheet);
  }
  // Otherwise there is one column. A comma in a row is then ambiguous, and so an error.
  return chosen ? std::move(*chosen)
                : std::ranges::find_if(readings, fits)->sheet(separators.size() > 1);
}

Result<Sheet> Sheet::read(const std::string& path, const Hints& hints) {
  LineReader lines = RF_TRY(LineReader::open(path, {}));
  std::string text;
  while (const auto line = RF_TRY(lines.next())) {
    if (line->text.find('\0') != std::string_view::npos) {
      return within(
          lines.name(),
          at_line(
              line->number,
              "it holds a NUL byte, which no argument can; remove it, or save the sheet as CSV"));
    }
    if (!is_utf8(line->text)) {
      return within(lines.name(),
                    at_line(line->number, "this is not UTF-8 text; save the sheet as CSV UTF-8"));
    }
    text.append(line->text) += line->ending.empty() ? "\n" : line->ending;
    if (line->too_long || text.size() > kMaxLineSize)
      return bad_input(lines.name() + " is over the limit of 64 MiB for a sheet; split it");
  }
  auto sheet = parse(text, hints);
  return sheet ? std::move(sheet) : within(lines.name(), sheet.error());
}

}  // namespace ringfence
