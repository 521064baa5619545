// The reports that other programs read.
#include <fmt/core.h>

#include <cmath>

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

void write_jobs(JsonWriter& json, std::string_view name, const std::vector<const Record*>& jobs) {
  json.key(name).open('[');
  for (const Record* job : jobs) {
    json.open('{').field("id", job->id).field("seq", job->seq).field("key", job->key);
    json.field("command", command_line(job->argv, job->shell));
    json.field("outcome", to_string(job->outcome)).field("exit_code", job->exit_code);
    json.field("signal", job->signal).field("description", describe_end(*job));
    json.field("wall_s", job->wall).field("stderr_end", job->err.kept).close('}');
  }
  json.close(']');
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

std::string json_report(const Results& results) {
  const auto failures = results.failures();
  const std::size_t cancelled = results.count(Outcome::cancelled);
  JsonWriter json;
  json.open('{').field("jobs", results.jobs.size());
  json.field("succeeded", results.jobs.size() - failures.size() - cancelled);
  json.field("failed", failures.size()).field("cancelled", cancelled).key("outcomes").open('{');
  for (const Outcome outcome : kAllOutcomes) json.field(to_string(outcome), results.count(outcome));
  json.close('}').field("span_s", results.span());
  write_percentiles(json, "wall_s", results.wall());
  write_percentiles(json, "cpu_s", results.cpu());
  write_percentiles(json, "max_rss_bytes", results.memory());
  write_jobs(json, "slowest", results.slowest(10));
  write_jobs(json, "failures", failures);
  return json.close('}').take() + '\n';
}

std::string csv_report(const Results& results) {
  std::string csv =
      csv_row({"id",        "seq",          "attempt",      "command",       "outcome",
               "exit_code", "signal",       "limit",        "error",         "started_at",
               "wall_s",    "user_s",       "sys_s",        "max_rss_bytes", "memory_peak_bytes",
               "host",      "stdout_bytes", "stderr_bytes", "stdout_end",    "stderr_end"});
  for (const Record& job : results.jobs) {
    csv += csv_row({job.id,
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
                    job.err.kept.value_or("")});
  }
  return csv;
}

std::string junit_report(const Results& results) {
  const std::size_t errors = results.count(Outcome::start_failed) + results.count(Outcome::lost);
  const std::string totals =
      fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.6f}")",
                  xml_text(results.title), results.jobs.size(), results.failures().size() - errors,
                  errors, results.count(Outcome::cancelled), results.span().value_or(0));
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n", totals);
  for (const Record& job : results.jobs) xml += junit_case(job);
  return xml + "  </testsuite>\n</testsuites>\n";
}

std::string trace_report(const Results& results) {
  JsonWriter json;
  json.open('{').field("displayTimeUnit", std::string_view("ms")).key("traceEvents").open('[');
  for (std::size_t index = 0; index < results.jobs.size(); ++index) {
    const Record& job = results.jobs[index];
    const auto start = results.start_of(job);
    if (!start) continue;
    json.open('{').field("name", job.id).field("cat", to_string(job.outcome));
    json.field("ph", std::string_view("X")).field("pid", 1).field("tid", results.lanes[index]);
    json.field("ts", std::llround(*start * 1e6)).field("dur", job.wall->count() / 1000);
    json.key("args").open('{').field("command", command_line(job.argv, job.shell));
    json.field("end", describe_end(job)).field("host", job.host).close('}').close('}');
  }
  return json.close(']').close('}').take() + '\n';
}

}  // namespace ringfence
