// Keeps users' text as text in each format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

/// One row, with its line end. No cell is taken for a formula by a spreadsheet.
std::string csv_row(const std::vector<std::string>& cells);
/// For an element or a quoted attribute, in XML or HTML.
std::string xml_text(std::string_view text);
/// For a cell of a Markdown table.
std::string markdown_code(std::string_view text);

}  // namespace ringfence
