#include "tools/report/formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>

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
  const bool is_number = cell.find_first_not_of("-0123456789.eE") == std::string::npos &&
                         to_number<double>(cell).has_value();
  if (!is_number && trim(cell).find_first_of("=+-@") == 0) cell.insert(0, 1, '\'');
  // Some spreadsheets split on semicolons, and would start a new cell there.
  if (cell.find_first_of(",;\"\n") == std::string::npos) return cell;
  return '"' + replaced(cell, '"', "\"\"") + '"';
}

/// What to write for an ASCII character that LaTeX would not print as it is, or else nothing.
std::string_view latex_command_for(char letter) {
  constexpr auto kCommands = std::to_array<std::pair<char, std::string_view>>(
      {{'\\', R"(\textbackslash{})"},
       {'~', R"(\textasciitilde{})"},
       {'^', R"(\textasciicircum{})"},
       {'<', R"(\textless{})"},
       {'>', R"(\textgreater{})"},
       {'|', R"(\textbar{})"},
       {'{', R"(\{)"},
       {'}', R"(\})"},
       {'&', R"(\&)"},
       {'#', R"(\#)"},
       {'%', R"(\%)"},
       {'_', R"(\_)"},
       {'$', R"({\char36})"},
       {'"', R"(\texttt{\char34})"},
       {'`', R"({}`{})"},
       // At the start of a row, these would be read as options of the line end before it.
       {'[', "{[}"},
       {'*', "{*}"}});
  const auto* found = std::ranges::find(kCommands, letter, [](auto each) { return each.first; });
  return found != kCommands.end() ? found->second : std::string_view();
}

/// pdflatex stops at a character that its fonts lack, so others than these are given by number.
constexpr std::string_view kLatexLetters =
    "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĀāĂăĆćČčĎďĒēĖėĚěĞğĪīİıŁłŃńŇňŌōŐőŒœŘř"
    "ŚśŞşŠšŤťŪūŮůŰűŸŹźŻżŽž–—‘’“”…";

#include "page_assets.inc"

std::string start_of_page(std::string_view title) {
  std::string page =
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n";
  page += "<title>" + xml_text(title) + "</title>\n<style>\n";
  return page.append(kPageCss).append("</style>\n<main><h1>" + xml_text(title) + "</h1>\n");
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

std::string markdown_text(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (std::string_view("\\`*_[]|~$").find(letter) != std::string_view::npos) out += '\\';
    out += letter;
  }
  return replaced(replaced(replaced(out, '&', "&amp;"), '<', "&lt;"), '>', "&gt;");
}

std::string latex_text(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, std::max<std::size_t>(utf8_length(text), 1));
    text.remove_prefix(character.size());
    if (character.size() > 1 && kLatexLetters.find(character) == std::string_view::npos) {
      out += fmt::format("{{[}}U+{:04X}]", std::uint32_t{code_point_of(character)});
    } else if (character == "'" && (out.empty() || out.back() == ' ')) {
      out += "`{}";  // An opening quotation mark.
    } else if (const std::string_view command = latex_command_for(character[0]); !command.empty()) {
      out += command;
    } else {
      out += character;
      // Two of these in a row would be joined into a dash or a quotation mark.
      if (text.starts_with(character) && is_among(character, "- ' ,")) out += "{}";
    }
  }
  return out;
}

std::string text_table(const std::vector<std::vector<std::string>>& rows,
                       std::size_t text_columns) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], characters_in(row[column]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += column < text_columns ? fmt::format("  {:<{}}", row[column],
                                                  column + 1 < row.size() ? widths[column] : 0)
                                    : fmt::format("  {:>{}}", row[column], widths[column]);
    }
    text += '\n';
  }
  return text;
}

std::string html_page(PageKind kind, std::string_view title, std::string_view json) {
  std::string page =
      start_of_page(title) + "<noscript>This report needs JavaScript.</noscript></main>\n";
  page += R"(<script type="application/json" id="data">)";
  // Escape <, so that a </script> in a job's text cannot close this element.
  for (const char letter : json) page += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  page.append("</script>\n<script>\n").append(kChartsJs);
  return page.append(kind == PageKind::batch ? kBatchJs : kBenchmarkJs)
      .append("</script>\n</html>\n");
}

std::string study_page(std::string_view title, std::string_view body) {
  std::string page = start_of_page(title).append(body);
  return page.append("</main>\n<script>\n").append(kStudyJs).append("</script>\n</html>\n");
}

}  // namespace ringfence
