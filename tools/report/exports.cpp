// The reports that other programs read.
#include <fmt/core.h>

#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"
#include "core/support/timestamp.hpp"
#include "tools/cli/console.hpp"
#include "tools/report/escapes.hpp"
#include "tools/report/results.hpp"

namespace ringfence {
namespace {

void write_percentiles(JsonWriter& json, std::string_view name,
                       const std::optional<Percentiles>& values) {
  if (!values) {
    json.field(name, std::nullopt);
    return;
  }
  json.key(name).open('{').field("min", values->min).field("p50", values->p50);
  json.field("p90", values->p90).field("p99", values->p99).field("max", values->max).close('}');
}

void write_job(JsonWriter& json, const Record& job) {
  json.open('{').field("id", job.id).field("seq", job.seq).field("key", job.key);
  json.field("command", command_line(job.argv, job.shell));
  json.field("outcome", to_string(job.outcome)).field("exit_code", job.exit_code);
  json.field("signal", job.signal).field("description", describe_end(job));
  json.field("wall_s", job.wall).field("stderr_end", job.err.kept).close('}');
}

template <class Number>
std::string cell(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "";
}

std::string cell(const std::optional<Duration>& time) {
  return time ? fmt::format("{:.6f}", in_seconds(*time)) : "";
}

std::string junit_case(const Record& job) {
  std::string xml =
      fmt::format(R"(    <testcase classname="ringfence" name="{}" time="{}">)",
                  xml_text(printable(job.id)), cell(std::optional(job.wall.value_or(Duration()))));
  if (!job.succeeded()) {
    const char* element = job.outcome == Outcome::cancelled ? "skipped" : "failure";
    if (job.error) element = "error";
    xml +=
        fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element, to_string(job.outcome),
                    xml_text(describe_end(job)), xml_text(command_line(job.argv, job.shell)));
  }
  for (const auto& [element, output] :
       {std::pair{"system-out", &job.out}, {"system-err", &job.err}}) {
    if (output->kept && !output->kept->empty()) {
      xml += fmt::format("<{0}>{1}</{0}>", element, xml_text(*output->kept));
    }
  }
  return xml + "</testcase>\n";
}

}  // namespace

Status json_report(Results& results, BufferedOutput& out) {
  const ResultsSummary summary = RF_TRY(results.summarise());
  JsonWriter json;
  json.open('{').field("jobs", summary.jobs).field("succeeded", summary.succeeded());
  json.field("failed", summary.failed).field("cancelled", summary.count(Outcome::cancelled));
  json.key("outcomes").open('{');
  for (const Outcome outcome : kAllOutcomes) json.field(to_string(outcome), summary.count(outcome));
  json.close('}').field("span_s", summary.span);
  write_percentiles(json, "wall_s", summary.wall);
  write_percentiles(json, "cpu_s", summary.cpu);
  write_percentiles(json, "max_rss_bytes", summary.memory);
  json.key("slowest").open('[');
  for (const Record& job : summary.slowest) write_job(json, job);
  json.close(']').key("failures").open('[');
  RF_CHECK(results.for_each([&](const Record& job) {
    if (has_failed(job)) write_job(json, job);
    return out.write(json.take());
  }));
  return out.write(json.close(']').close('}').take(), "\n");
}

Status csv_report(Results& results, BufferedOutput& out) {
  RF_CHECK(out.write(
      csv_row({"id",        "seq",          "attempt",      "command",       "outcome",
               "exit_code", "signal",       "limit",        "error",         "started_at",
               "wall_s",    "user_s",       "sys_s",        "max_rss_bytes", "memory_peak_bytes",
               "host",      "stdout_bytes", "stderr_bytes", "stdout_end",    "stderr_end"})));
  return results.for_each([&](const Record& job) {
    return out.write(csv_row({job.id,
                              std::to_string(job.seq),
                              std::to_string(job.attempt),
                              command_line(job.argv, job.shell),
                              std::string(to_string(job.outcome)),
                              cell(job.exit_code),
                              cell(job.signal),
                              std::string(job.limit ? to_string(*job.limit) : ""),
                              job.error ? job.error->message : "",
                              job.started_at ? format_timestamp(*job.started_at) : "",
                              cell(job.wall),
                              cell(job.user),
                              cell(job.sys),
                              cell(job.max_rss_bytes),
                              cell(job.memory_peak_bytes),
                              job.host,
                              cell(job.out.bytes),
                              cell(job.err.bytes),
                              job.out.kept.value_or(""),
                              job.err.kept.value_or("")}));
  });
}

Status junit_report(Results& results, BufferedOutput& out) {
  const ResultsSummary summary = RF_TRY(results.summarise());
  const std::size_t errors = summary.count(Outcome::start_failed) + summary.count(Outcome::lost);
  // Jenkins' xUnit schema has no `skipped` on the outer element. Some of its versions take only
  // three decimals here.
  const std::string totals = fmt::format(
      R"(name="{}" tests="{}" failures="{}" errors="{}" time="{:.3f}")", xml_text(results.title()),
      summary.jobs + results.damage().size(), summary.failed - errors,
      errors + results.damage().size(), summary.span.value_or(0));
  RF_CHECK(
      out.write(fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  "
                            "<testsuite {0} skipped=\"{1}\">\n",
                            totals, summary.count(Outcome::cancelled))));
  RF_CHECK(results.for_each([&](const Record& job) { return out.write(junit_case(job)); }));
  // A skipped line may have been a failure, and nobody reads a green build's stderr.
  for (const std::string& damage : results.damage()) {
    RF_CHECK(out.write(
        fmt::format("    <testcase name=\"damaged records\" classname=\"ringfence\" time=\"0\">"
                    "<error message=\"{}\"/></testcase>\n",
                    xml_text(damage))));
  }
  return out.write("  </testsuite>\n</testsuites>\n");
}

Status trace_report(Results& results, BufferedOutput& out) {
  JsonWriter json;
  json.open('{').field("displayTimeUnit", std::string_view("ms")).key("traceEvents").open('[');
  std::optional<Timestamp> first_start;
  Lanes lanes;
  RF_CHECK(results.for_each_by_start([&](const Record& job) {
    if (!first_start) first_start = job.started_at;
    // In whole microseconds, so that no rounding can make two slices overlap.
    const std::int64_t start = (*job.started_at - *first_start).count();
    const std::int64_t length = job.wall->count() / 1000;
    json.open('{').field("name", job.id).field("cat", to_string(job.outcome));
    json.field("ph", std::string_view("X")).field("pid", 1);
    json.field("tid", lanes.take(static_cast<double>(start), static_cast<double>(length)));
    json.field("ts", start).field("dur", length);
    json.key("args").open('{').field("command", command_line(job.argv, job.shell));
    json.field("end", describe_end(job)).field("host", job.host).close('}').close('}');
    return out.write(json.take());
  }));
  return out.write(json.close(']').close('}').take(), "\n");
}

}  // namespace ringfence
