#include "tools/report/escapes.hpp"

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

}  // namespace ringfence
