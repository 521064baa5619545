#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

struct CsvRow {
  std::uint64_t line = 0;  ///< The line on which the row starts.
  std::vector<std::string> cells;
  bool follows_blank_row = false;
};

struct CsvRows {
  std::vector<CsvRow> rows;                   ///< Blank rows are left out.
  std::optional<std::uint64_t> bad_quote_at;  ///< The line of the row at which parsing stopped.
};

/// Each line of `text` ends in LF, CRLF or CR. Spaces are kept, and so is a quote inside an
/// unquoted cell.
CsvRows parse_csv(std::string_view text, char separator);

}  // namespace ringfence
