#include "tools/report/page.hpp"

#include <array>

#include "tools/report/escapes.hpp"

namespace ringfence {
namespace {

#include "page_assets.inc"

}  // namespace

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
  // No text of a job's may close this element.
  for (const char letter : json) page += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  page.append("</script>\n<script>\n").append(kChartsJs);
  constexpr std::array kScripts{kBatchJs, kBenchmarkJs, kStudyJs};
  return page.append(kScripts.at(static_cast<std::size_t>(kind))).append("</script>\n</html>\n");
}

}  // namespace ringfence
