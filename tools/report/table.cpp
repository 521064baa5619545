#include "tools/report/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/support/text.hpp"
#include "tools/report/formats.hpp"

namespace ringfence {
namespace {

using TableRow = std::vector<std::string>;

/// What fits across and down a page of LaTeX's article class, in its small type.
constexpr std::size_t kLatexWidth = 76;
constexpr std::size_t kLatexRows = 40;
/// The space between two columns, in characters.
constexpr std::size_t kLatexGap = 2;
constexpr std::size_t kLongestLatexHeading = 8;
constexpr std::size_t kLongestLatexCell = 30;

std::string markdown_table(const Table& table) {
  std::string text = table.title.empty() ? "" : "### " + markdown_text(table.title) + "\n\n";
  for (const TableRow& row : table.rows) {
    for (const std::string& cell : row) text += "| " + markdown_text(cell) + ' ';
    text += "|\n";
    if (&row != table.rows.data()) continue;
    for (std::size_t column = 0; column < row.size(); ++column)
      text += column < table.text_columns ? "|:---" : "|---:";
    text += "|\n";
  }
  return text + '\n';
}

std::string html_table(const Table& table) {
  std::string text = fmt::format("<h2>{}</h2>\n<div class=\"scroll\"><table class=\"{}\">\n",
                                 xml_text(table.title), table.html_class);
  for (const TableRow& row : table.rows) {
    text += "<tr>";
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += fmt::format(R"(<{0} class="{1}">{2}</{0}>)", &row == table.rows.data() ? "th" : "td",
                          column < table.text_columns ? "text" : "number", xml_text(row[column]));
    }
    text += "</tr>\n";
  }
  return text + "</table></div>\n";
}

/// In the width of a digit. Capitals are half as wide again.
std::size_t printed_width(const std::string& text) {
  const auto capitals =
      std::ranges::count_if(text, [](char each) { return each >= 'A' && each <= 'Z'; });
  return characters_in(text) + static_cast<std::size_t>(capitals + 1) / 2;
}

/// Breaks a text at spaces into lines of about `width` characters.
TableRow wrapped(const std::string& text, std::size_t width) {
  if (characters_in(text) <= width) return {text};
  TableRow lines;
  for (const std::string_view word : split(text, ' ')) {
    if (lines.empty() || characters_in(lines.back()) + 1 + characters_in(word) > width) {
      lines.emplace_back(word);
    } else {
      (lines.back() += ' ') += word;
    }
  }
  return lines;
}

/// Writes a table with no package. A table that would not fit on a page is written in parts, each
/// with the headings and the first column.
class LatexTable {
 public:
  explicit LatexTable(const Table& table) : table_(table), widths_(table.rows[0].size()) {
    for (const TableRow& row : table.rows) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        for (const std::string& line : lines_of(row, column))
          widths_[column] = std::max(widths_[column], printed_width(line) + kLatexGap);
      }
    }
  }

  std::string text() const {
    std::string text;
    for (std::size_t first = 1, end = 1; first < widths_.size(); first = end) {
      std::size_t width = widths_[0] + widths_[end++];
      while (end < widths_.size() && (width += widths_[end]) <= kLatexWidth) ++end;
      auto rest = std::span(table_.rows).subspan(1);
      while (!rest.empty()) {
        const auto rows = rest.first(std::min(rest.size(), kLatexRows));
        text += part(rows, first, end, !text.empty());
        rest = rest.subspan(rows.size());
      }
    }
    return text;
  }

 private:
  TableRow lines_of(const TableRow& row, std::size_t column) const {
    return wrapped(row[column],
                   &row == table_.rows.data() ? kLongestLatexHeading : kLongestLatexCell);
  }

  char alignment(std::size_t column) const { return column < table_.text_columns ? 'l' : 'r'; }

  std::string cell(const TableRow& row, std::size_t column) const {
    TableRow lines = lines_of(row, column);
    for (std::string& line : lines) line = latex_text(line);
    if (lines.size() <= 1) return join(lines, "");
    return fmt::format(R"(\begin{{tabular}}[{}]{{@{{}}{}@{{}}}}{}\end{{tabular}})",
                       &row == table_.rows.data() ? 'b' : 't', alignment(column),
                       join(lines, R"( \\ )"));
  }

  std::string line(const TableRow& row, std::size_t first, std::size_t end) const {
    std::string text = cell(row, 0);
    for (std::size_t column = first; column < end; ++column) text += " & " + cell(row, column);
    return text + " \\\\\n";
  }

  std::string part(std::span<const TableRow> rows, std::size_t first, std::size_t end,
                   bool is_continued) const {
    std::string alignments = "l";
    for (std::size_t column = first; column < end; ++column) alignments += alignment(column);
    std::string text = fmt::format(
        "\\begin{{flushleft}}\\small\\setlength{{\\tabcolsep}}{{4pt}}\n\\textbf{{{}{}}}\\\\*[2pt]"
        "\n\\begin{{tabular}}{{{}}}\n"
        "\\hline\n{}\\hline\n",
        latex_text(table_.title), is_continued ? ", continued" : "", alignments,
        line(table_.rows[0], first, end));
    for (const TableRow& row : rows) text += line(row, first, end);
    return text + "\\hline\n\\end{tabular}\n\\end{flushleft}\n\n";
  }

  const Table& table_;
  std::vector<std::size_t> widths_;
};

}  // namespace

std::string render(const Table& table, Markup markup) {
  if (markup == Markup::markdown) return markdown_table(table);
  if (markup == Markup::latex) return LatexTable(table).text();
  if (markup == Markup::html) return html_table(table);
  return table.title + '\n' + text_table(table.rows, table.text_columns) + '\n';
}

std::string render(const std::vector<std::string>& sentences, Markup markup) {
  if (sentences.empty()) return {};
  const std::string all = join(sentences, " ");
  if (markup == Markup::markdown) return markdown_text(all) + "\n\n";
  if (markup == Markup::latex)
    return "\\begin{flushleft}\\small\n" + latex_text(all) + "\n\\end{flushleft}\n\n";
  if (markup == Markup::html) return "<p>" + xml_text(all) + "</p>\n";
  return join(sentences, "\n") + "\n\n";
}

std::string TimeColumn::cell(std::optional<double> seconds) const {
  if (!seconds) return "-";
  return is_short_ ? fmt::format("{:.2f}", *seconds * 1e3) : fmt::format("{:.3f}", *seconds);
}

std::string mebibytes_cell(std::optional<double> bytes) {
  return bytes ? fmt::format("{:.1f}", *bytes / (1U << 20U)) : "-";
}

}  // namespace ringfence
