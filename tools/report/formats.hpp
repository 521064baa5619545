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
/// These two escape printable text, for a paragraph or a cell.
std::string markdown_text(std::string_view text);
std::string latex_text(std::string_view text);

/// Aligns printable cells in columns: the first `text_columns` to the left, the rest to the right.
std::string text_table(const std::vector<std::vector<std::string>>& rows,
                       std::size_t text_columns = 1);

enum class PageKind : unsigned char { batch, benchmark };

/// A self-contained page. Its script draws everything from `json`, and never treats that as HTML.
std::string html_page(PageKind kind, std::string_view title, std::string_view json);
/// A self-contained page that is laid out already. `body` is HTML.
std::string study_page(std::string_view title, std::string_view body);

}  // namespace ringfence
