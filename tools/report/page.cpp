#include "tools/report/page.hpp"

#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"
#include "tools/cli/console.hpp"
#include "tools/report/escapes.hpp"
#include "tools/report/results.hpp"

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
  return page.append(kind == PageKind::batch ? kBatchJs : kBenchmarkJs)
      .append("</script>\n</html>\n");
}

std::string html_report(const Results& results) {
  JsonWriter json;
  json.open('[');
  for (std::size_t index = 0; index < results.jobs.size(); ++index) {
    const Record& job = results.jobs[index];
    // In the order of FIELDS in batch.js. Names on each row would double the page.
    json.open('[')
        .value(printable(job.id))
        .value(shortened(command_line(job.argv, job.shell), 2000));
    json.value(job.succeeded() ? "succeeded" : to_string(job.outcome))
        .value(printable(describe_end(job)));
    json.value(results.start_of(job)).value(job.wall).value(results.lanes[index]);
    json.value(job.max_rss_bytes).value(job.attempt).value(printable(job.host));
    for (const Output* output : {&job.out, &job.err}) {
      json.value(printable(output->kept.value_or(""), "\n\t"));
    }
    json.close(']');
  }
  return html_page(PageKind::batch, "Ringfence report: " + results.title, json.close(']').take());
}

}  // namespace ringfence
