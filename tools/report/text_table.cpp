#include "tools/report/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ringfence {

std::string text_table(const std::vector<std::vector<std::string>>& rows) {
  const auto starts_a_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
  std::vector<std::ptrdiff_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] =
          std::max(widths[column], std::ranges::count_if(row[column], starts_a_character));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += column == 0 ? fmt::format("  {:<{}}", row[0], widths[0])
                          : fmt::format("  {:>{}}", row[column], widths[column]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace ringfence
