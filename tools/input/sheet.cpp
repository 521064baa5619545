#include "tools/input/sheet.hpp"

#include <fmt/format.h>

#include <algorithm>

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
    // A space before them hides quotes from the parser.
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

/// The text, as one separator would part it.
class Reading {
 public:
  Reading(std::string_view text, char separator, const Sheet::Hints& hints)
      : parsed_(parse_csv(text, separator)), has_header_(hints.has_header) {
    auto& rows = parsed_.rows;
    if (!hints.has_header) {
      supply_header();
    } else if (!find_header_by(hints.names)) {
      find_header_by_shape();
    }
    for (const CsvRow& row : std::span(rows).first(header_)) {
      titles_ += filled_cells(row) > 0 ? 1 : 0;
      widest_title_ = std::max(widest_title_, filled_cells(row));
      has_numeric_title_ =
          has_numeric_title_ || (filled_cells(row) > 0 && are_numbers(names_in(row)));
    }
    rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(header_));
    std::erase_if(rows, [](const CsvRow& row) { return filled_cells(row) == 0; });
  }

  /// How many of the wanted names the header has, and whether it has several columns.
  std::pair<std::size_t, bool> merit() const {
    return {named_, !parsed_.rows.empty() && width_of(0) > 1};
  }

  Result<Sheet> sheet(bool is_separator_guessed) const {
    if (parsed_.bad_quote_at) {
      return at_line(*parsed_.bad_quote_at,
                     R"(a quoted cell does not end with its quote; write a quote within it as "")");
    }
    if (parsed_.rows.empty()) return bad_input("it is empty; its first row must name the columns");
    const std::vector<std::string> names = names_in(parsed_.rows[0]);
    RF_CHECK(check_header(names, is_separator_guessed));
    Sheet sheet{.notice = notice()};
    for (const std::string& name : names) {
      if (std::ranges::count(sheet.names, name) > 0)
        return at_line(parsed_.rows[0].line,
                       "two columns are named " + quote(name) + "; rename one");
      if (!name.empty()) sheet.names.push_back(name);
    }
    if (sheet.names.empty()) return at_line(parsed_.rows[0].line, "the header names no column");
    sheet.columns.resize(sheet.names.size());
    for (const CsvRow& row : std::span(parsed_.rows).subspan(1)) RF_CHECK(add(row, names, sheet));
    return sheet;
  }

 private:
  void supply_header() {
    auto& rows = parsed_.rows;
    const auto first =
        std::ranges::find_if(rows, [](const CsvRow& row) { return filled_cells(row) > 0; });
    if (first == rows.end()) return;
    CsvRow header{first->line};
    while (header.cells.size() < first->cells.size())
      header.cells.push_back("column" + std::to_string(header.cells.size() + 1));
    rows.insert(rows.begin(), std::move(header));
  }

  Status check_header(const std::vector<std::string>& names, bool may_be_decimals) const {
    const std::uint64_t line = parsed_.rows[0].line;
    if (rival_) {
      return bad_input(fmt::format(
          "lines {} and {} could each be the header; {}", std::min(line, *rival_),
          std::max(line, *rival_),
          named_ > 0 ? "delete the one that is not"
                     : "name every column in the first, or delete it if it is a title"));
    }
    if (named_ > 0 || !are_numbers(names)) return Ok{};
    return at_line(line, fmt::format("this should be the header, but holds numbers; give the "
                                     "columns names, or give --no-header{}",
                                     may_be_decimals ? ", or give --colsep" : ""));
  }

  std::string notice() const {
    std::string header = notice_of_header();
    if (parsed_.rows.size() == 1) return header.empty() ? "it has no row below its header" : header;
    if (!drops_numbers()) return header;
    return (header.empty() ? "" : header + ". It also ") +
           "left out the first column; to use it, name it in the header";
  }

  std::string notice_of_header() const {
    const auto& rows = parsed_.rows;
    const bool may_be_data =
        titles_ > 1 || has_numeric_title_ || widest_title_ >= std::max<std::size_t>(width_of(0), 2);
    if (named_ > 0 ? !may_be_data : titles_ == 0) return "";
    return fmt::format("took line {} as the header, and left out {} above it{}", rows[0].line,
                       counted(titles_, "row"),
                       named_ > 0 ? "" : "; a {name} in the command would settle that");
  }

  /// Whether a first column without a name does more than count the rows from 0 or 1.
  bool drops_numbers() const {
    const auto& rows = parsed_.rows;
    std::uint64_t expected = rows[1].cells[0] == "0" ? 0 : 1;
    const auto is_other = [&](const CsvRow& row) {
      const std::uint64_t count = expected++;
      return to_number<std::uint64_t>(row.cells[0]).value_or(count) != count;
    };
    return is_blank(rows[0].cells[0]) && std::ranges::any_of(std::span(rows).subspan(1), is_other);
  }

  /// The empty cell above a column of row numbers counts too.
  std::size_t width_of(std::size_t index) const {
    const auto rows = std::span(parsed_.rows).subspan(index);
    const std::size_t filled = filled_cells(rows[0]);
    const bool heads_numbers = filled > 0 && is_blank(rows[0].cells[0]) && rows.size() > 1 &&
                               filled_cells(rows[1]) > 0 &&
                               to_number<std::uint64_t>(rows[1].cells[0]);
    return filled + (heads_numbers ? 1 : 0);
  }

  std::span<const CsvRow> first_rows() const {
    return std::span(parsed_.rows).first(std::min(parsed_.rows.size(), kMostRowsAboveHeader));
  }

  bool find_header_by(const std::vector<std::string>& wanted) {
    std::pair<std::size_t, bool> best;
    bool follows_header = false;
    for (const CsvRow& row : first_rows()) {
      const auto names = names_in(row);
      const auto is_there = [&](const std::string& name) {
        return std::ranges::count(names, name) > 0;
      };
      const std::pair merit(static_cast<std::size_t>(std::ranges::count_if(wanted, is_there)),
                            filled_cells(row) > 1);
      if (filled_cells(row) == 0) continue;
      if (std::exchange(follows_header, false) && merit == best) rival_ = row.line;
      if (merit.first == 0 || merit <= best) continue;
      best = merit;
      follows_header = true;
      rival_.reset();
      header_ = static_cast<std::size_t>(&row - parsed_.rows.data());
    }
    named_ = best.first;
    return named_ > 0;
  }

  /// A title has one cell; or it is narrower than what follows, and an empty row sets it off.
  void find_header_by_shape() {
    const auto rows = first_rows();
    std::size_t widest = 0;
    for (const CsvRow& row : rows) widest = std::max(widest, filled_cells(row));
    std::optional<std::size_t> first;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::size_t filled = width_of(index);
      if (filled == 0) first.reset();
      if (!first && filled >= std::min<std::size_t>(widest, 2)) first = index;
      if (filled >= widest) break;
    }
    header_ = first.value_or(0);
    // A title is saved with empty cells after it, and so is a header that lacks a name.
    if (header_ > 0 && filled_cells(rows[header_ - 1]) > 0 &&
        rows[header_ - 1].cells.size() == rows[header_].cells.size())
      rival_ = rows[header_ - 1].line;
  }

  Status add(const CsvRow& row, const std::vector<std::string>& names, Sheet& sheet) const {
    const std::uint64_t header = parsed_.rows[0].line;
    if (!has_header_ &&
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
  bool has_header_;
  std::size_t header_ = 0;
  std::size_t named_ = 0;
  std::size_t titles_ = 0;
  std::size_t widest_title_ = 0;
  bool has_numeric_title_ = false;
  std::optional<std::uint64_t> rival_;  // A row beside the header that would be as good a one.
};

}  // namespace

Result<char> parse_separator(std::string_view text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text.find_first_of("\"\r\n") != 0) return text[0];
  return bad_input(quote(text) + " is not one character, or tab");
}

Result<Sheet> Sheet::parse(std::string_view text, const Hints& hints) {
  std::string separators = ",;\t";
  // Excel's own way to name it.
  const bool names_separator = text.starts_with("sep=") && text.find_first_of("\r\n") == 5;
  if (names_separator) separators = text[4];
  if (hints.separator) separators = *hints.separator;
  if (names_separator) text.remove_prefix(5);

  std::vector<Result<Sheet>> best;
  std::pair<std::size_t, bool> best_merit;
  for (const char separator : separators) {
    const Reading reading(text, separator, hints);
    const auto merit = reading.merit();
    if (merit > best_merit) best.clear();
    best_merit = std::max(best_merit, merit);
    if (merit == best_merit) best.push_back(reading.sheet(separators.size() > 1));
  }
  const auto is_sound = [](const Result<Sheet>& each) { return static_cast<bool>(each); };
  const auto sound = std::ranges::find_if(best, is_sound);
  if (best_merit.second && std::ranges::count_if(best, is_sound) > 1)
    return bad_input(
        "more than one of comma, semicolon and tab could part its columns; say which with "
        "--colsep");
  // With one column, a comma may be a decimal's or a word's, or the header may lack a name.
  return std::move(sound != best.end() && best_merit.second ? *sound : best.front());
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
