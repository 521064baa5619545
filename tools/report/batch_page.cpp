// The HTML report. We and the browser both hold the whole page in memory, so its table is bounded.
#include "core/support/json_writer.hpp"
#include "tools/io/console.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/results.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostRows = 120'000;
constexpr std::size_t kMostRowBytes = 32U << 20U;

/// Picks `wanted` evenly spaced jobs out of `of`, until their rows have used up `bytes`.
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

/// Writes an array in the order of FIELDS in batch.js, and then the extracted values. Named fields
/// would double the page's size.
void write_row(JsonWriter& json, const Record& job, const Extracted& values,
               const ResultsSummary& summary, const LabelValues* by) {
  json.open('[')
      .value(shortened(job.id, 2000))
      .value(shortened(command_line(job.argv, job.shell), 2000));
  json.value(shortened(describe_end(job), 2000)).value(summary.start_of(job)).value(job.wall);
  json.value(job.max_rss_bytes).value(job.attempt).value(shortened(job.host, 2000));
  for (const Output* output : {&job.out, &job.err})
    json.value(printable(output->kept.value_or(""), "\n\t"));
  json.value(name_of(kind_of(job))).value(result_of(job)).value(cpu_seconds_of(job)).open('[');
  for (const auto& [name, value] : job.labels)
    json.value(shortened(name, 200)).value(shortened(value, 2000));
  json.close(']').value(by != nullptr ? by->number_of(job) : 0);
  for (const auto& value : values) json.value(shortened(value.value_or(""), 2000));
  json.close(']');
}

void write_counts(JsonWriter& json, const ResultsSummary& summary) {
  json.field("jobs", summary.jobs).field("cpu", summary.cpu_total);
  json.field("median", summary.wall ? std::optional(summary.wall->p50) : std::nullopt);
  for (std::size_t kind = 0; kind < kEndKindNames.size(); ++kind)
    json.field(kEndKindNames.at(kind), summary.kinds.at(kind));
}

}  // namespace

Status html_report(Results& results, BufferedOutput& out) {
  const ResultsSummary summary = RF_TRY(results.summarise());
  JsonWriter json;
  write_counts(json.open('{'), summary);
  json.field("by", results.by() != nullptr ? printable(results.by()->name()) : "")
      .key("groups")
      .open('[');
  for (const JobGroup& group : results.groups()) {
    write_counts(json.open('{').field("value", LabelValues::shown(group.value)), group.summary);
    json.close('}');
  }
  json.close(']');
  const auto wall = [&](double Percentiles::*part) {
    return summary.wall ? std::optional(*summary.wall.*part) : std::nullopt;
  };
  json.field("span", summary.span.value_or(0));
  json.field("p99", wall(&Percentiles::p99)).field("longest", wall(&Percentiles::max));
  json.field("conditions", summary.conditions.sentences());
  json.field("time_limit", summary.conditions.only_value_of("timeout")).key("extracted").open('[');
  for (const std::string& name : results.extractor().names()) json.value(printable(name));
  std::string data = json.close(']').key("rows").open('[').take();

  // Failed jobs get rows first, and the other jobs share what is left.
  const std::size_t failure_rows = std::min(summary.failed, kMostRows);
  const std::size_t others = summary.jobs - summary.failed;
  RowSample failures(failure_rows, summary.failed, kMostRowBytes);
  RowSample rest(std::min(others, kMostRows - failure_rows), others, kMostRowBytes);
  RF_CHECK(results.for_each_with_values([&](const Record& job, const Extracted& values) -> Status {
    RowSample& sample = has_failed(job) ? failures : rest;
    if (!sample.wants_next()) return Ok{};
    write_row(json, job, values, summary, results.by());
    const std::string row = json.take();
    sample.spend(row.size());
    data += row;
    return Ok{};
  }));
  data += json.close(']').field("warnings", results.warnings()).close('}').take();
  return out.write(html_page(PageKind::batch, "Ringfence report: " + results.title(), data));
}

}  // namespace ringfence
