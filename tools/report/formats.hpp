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

/// Rows of printable cells in columns. The first column is flush left, and the others flush right.
std::string text_table(const std::vector<std::vector<std::string>>& rows);

enum class PageKind : unsigned char { batch, benchmark, study };

/// One self-contained page. Its script draws everything from `json`, and only ever as text.
std::string html_page(PageKind kind, std::string_view title, std::string_view json);

}  // namespace ringfence
