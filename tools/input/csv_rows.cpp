#include "tools/input/csv_rows.hpp"

#include <csv.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

struct RowCollector {
  static void on_cell(void* bytes, std::size_t size, void* self) {
    static_cast<RowCollector*>(self)->row.cells.emplace_back(static_cast<const char*>(bytes), size);
  }

  static void on_row_end(int letter, void* self) {
    auto& [row, found, after_cr] = *static_cast<RowCollector*>(self);
    const auto is_filled = [](const std::string& cell) { return !trim(cell).empty(); };
    const bool is_blank = std::ranges::none_of(row.cells, is_filled);
    // The LF of a CRLF ends a row of no cells, which is not a blank row.
    const bool follows_blank_row =
        is_blank && (letter != '\n' || !after_cr || !row.cells.empty() || row.follows_blank_row);
    after_cr = letter == '\r';
    if (!is_blank) found.rows.push_back(std::move(row));
    row = {.follows_blank_row = follows_blank_row};
  }

  CsvRow row;
  CsvRows found;
  bool after_cr = false;
};

}  // namespace

CsvRows parse_csv(std::string_view text, char separator) {
  // A lenient parser would swallow the rows that follow a stray quote in a quoted cell.
  constexpr unsigned char kStrict = CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI;
  csv_parser parser{};
  csv_init(&parser, kStrict);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(separator));
  csv_set_space_func(&parser, [](unsigned char /*letter*/) { return 0; });
  csv_set_blk_size(&parser, 64U << 10U);
  RowCollector rows;
  const auto feed = [&](std::string_view bytes) {
    return csv_parse(&parser, bytes.data(), bytes.size(), RowCollector::on_cell,
                     RowCollector::on_row_end, &rows);
  };
  const std::string cell_ends{separator, '\r', '\n'};
  for (std::uint64_t number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size() - 1);
    std::string_view line = text.substr(0, end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
    text.remove_prefix(line.size());
    if (rows.row.line == 0) rows.row.line = number;
    // The strict parser stops at invalid CSV. Two common mistakes are accepted here.
    while (line.remove_prefix(feed(line)), !line.empty()) {
      if (line[0] == '"') {  // As in: 5" disk
        csv_set_opts(&parser, CSV_REPALL_NL);
        line.remove_prefix(feed("\""));
        csv_set_opts(&parser, kStrict);
        continue;
      }
      line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));  // As in: "a" ,b
      if (line.find_first_of(cell_ends) != 0) return {std::move(rows.found.rows), rows.row.line};
    }
  }
  if (csv_fini(&parser, RowCollector::on_cell, RowCollector::on_row_end, &rows) != 0)
    rows.found.bad_quote_at = rows.row.line;
  return std::move(rows.found);
}

}  // namespace ringfence
