// Escapes users' text for each output format, so that it is never taken for markup or a formula.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

/// One row, with its line end. A cell that a spreadsheet would run as a formula gets a ' first.
std::string csv_row(const std::vector<std::string>& cells);
/// Escapes text for an element or a quoted attribute, in XML or HTML.
std::string xml_text(std::string_view text);
/// Makes a code span for a cell of a Markdown table.
std::string markdown_code(std::string_view text);

/// Aligns printable cells in columns: the first column to the left, and the others to the right.
std::string text_table(const std::vector<std::vector<std::string>>& rows);

enum class PageKind : unsigned char { batch, benchmark, study };

/// A self-contained page. Its script draws everything from `json`, and never treats that as HTML.
std::string html_page(PageKind kind, std::string_view title, std::string_view json);

}  // namespace ringfence
