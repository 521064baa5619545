#include "tools/report/formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

std::string replaced(std::string_view text, char letter, std::string_view with) {
  std::string out;
  for (const char each : text) out += each == letter ? with : std::string_view(&each, 1);
  return out;
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text, "\n");
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(0, 1, '\'');
  // Some spreadsheets split on semicolons, and would start a new cell there.
  if (cell.find_first_of(",;\"\n") == std::string::npos) return cell;
  return '"' + replaced(cell, '"', "\"\"") + '"';
}

#include "page_assets.inc"

}  // namespace

std::string csv_row(const std::vector<std::string>& cells) {
  std::vector<std::string> escaped;
  escaped.reserve(cells.size());
  for (const std::string& cell : cells) escaped.push_back(csv_cell(cell));
  return join(escaped, ",") + '\n';
}

std::string xml_text(std::string_view text) {
  std::string out = replaced(printable(text, "\n\t"), '&', "&amp;");
  return replaced(replaced(replaced(out, '<', "&lt;"), '>', "&gt;"), '"', "&quot;");
}

std::string markdown_code(std::string_view text) {
  const std::string code = replaced(printable(text), '|', "\\|");
  std::string fence = "`";
  while (code.find(fence) != std::string::npos) fence += '`';
  const char* padding = fence.size() > 1 ? " " : "";
  return fence + padding + code + padding + fence;
}

std::string text_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], characters_in(row[column]));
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

std::string html_page(PageKind kind, std::string_view title, std::string_view json) {
  std::string page =
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n";
  page += "<title>" + xml_text(title) + "</title>\n<style>\n";
  page.append(kPageCss).append("</style>\n<main><h1>").append(xml_text(title));
  page += "</h1><noscript>This report needs JavaScript.</noscript></main>\n";
  page += R"(<script type="application/json" id="data">)";
  // Escape <, so that a </script> in a job's text cannot close this element.
  for (const char letter : json) page += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  page.append("</script>\n<script>\n").append(kChartsJs);
  constexpr std::array kScripts{kBatchJs, kBenchmarkJs, kStudyJs};
  return page.append(kScripts.at(static_cast<std::size_t>(kind))).append("</script>\n</html>\n");
}

}  // namespace ringfence
