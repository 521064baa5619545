// The HTML report. A page is held whole, by us and by the browser, so its table is bounded.
#include "core/support/json_writer.hpp"
#include "tools/cli/console.hpp"
#include "tools/report/page.hpp"
#include "tools/report/results.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostRows = 120'000;
constexpr std::size_t kMostRowBytes = 32U << 20U;

/// Takes an even share of one kind of job.
class RowSample {
 public:
  RowSample(std::size_t wanted, std::size_t of, std::size_t bytes)
      : wanted_(wanted), of_(of), bytes_left_(bytes) {}

  bool wants_next() {
    credit_ += wanted_;
    if (credit_ < of_ || bytes_left_ == 0) return false;
    credit_ -= of_;
    return true;
  }
  void spend(std::size_t bytes) { bytes_left_ -= std::min(bytes, bytes_left_); }

 private:
  std::size_t wanted_;
  std::size_t of_;
  std::size_t bytes_left_;
  std::size_t credit_ = 0;
};

/// In the order of FIELDS in batch.js. Names on each row would double the page.
void write_row(JsonWriter& json, const Record& job, const ResultsSummary& summary) {
  json.open('[')
      .value(shortened(job.id, 2000))
      .value(shortened(command_line(job.argv, job.shell), 2000));
  json.value(job.succeeded() ? "succeeded" : to_string(job.outcome));
  json.value(shortened(describe_end(job), 2000)).value(summary.start_of(job)).value(job.wall);
  json.value(job.max_rss_bytes).value(job.attempt).value(shortened(job.host, 2000));
  for (const Output* output : {&job.out, &job.err})
    json.value(printable(output->kept.value_or(""), "\n\t"));
  json.close(']');
}

}  // namespace

Status html_report(Results& results, BufferedOutput& out) {
  const ResultsSummary summary = RF_TRY(results.summarise());
  JsonWriter json;
  json.open('{').field("jobs", summary.jobs).field("good", summary.succeeded());
  json.field("bad", summary.failed).field("warn", summary.count(Outcome::cancelled));
  const auto wall = [&](double Percentiles::*part) {
    return summary.wall ? std::optional(*summary.wall.*part) : std::nullopt;
  };
  json.field("span", summary.span.value_or(0)).field("median", wall(&Percentiles::p50));
  json.field("p99", wall(&Percentiles::p99)).field("longest", wall(&Percentiles::max));
  std::string data = json.key("rows").open('[').take();

  // Failures have the first claim.
  const std::size_t failure_rows = std::min(summary.failed, kMostRows);
  const std::size_t others = summary.jobs - summary.failed;
  RowSample failures(failure_rows, summary.failed, kMostRowBytes);
  RowSample rest(std::min(others, kMostRows - failure_rows), others, kMostRowBytes);
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    RowSample& sample = has_failed(job) ? failures : rest;
    if (!sample.wants_next()) return Ok{};
    write_row(json, job, summary);
    const std::string row = json.take();
    sample.spend(row.size());
    data += row;
    return Ok{};
  }));
  data += json.close(']').close('}').take();
  return out.write(html_page(PageKind::batch, "Ringfence report: " + results.title(), data));
}

}  // namespace ringfence
