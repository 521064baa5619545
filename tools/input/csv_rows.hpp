#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

struct CsvRow {
  std::uint64_t line = 0;  ///< Where it starts.
  std::vector<std::string> cells;
};

struct CsvRows {
  std::vector<CsvRow> rows;                   ///< Without those that are blank.
  std::optional<std::uint64_t> bad_quote_at;  ///< The line of the row at which parsing stopped.
};

/// `text` has LF, CRLF or CR after each line. Spaces stay, and so does a quote within a cell that
/// has none around it.
CsvRows parse_csv(std::string_view text, char separator);

}  // namespace ringfence
