// The reports that other programs read.
#include <fmt/format.h>

#include <algorithm>

#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"
#include "core/support/timestamp.hpp"
#include "tools/io/console.hpp"
#include "tools/report/formats.hpp"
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

void write_figures(JsonWriter& json, const ResultsSummary& summary) {
  json.field("jobs", summary.jobs).field("succeeded", summary.succeeded());
  json.field("failed", summary.failed).field("cancelled", summary.count(Outcome::cancelled));
  json.key("outcomes").open('{');
  for (const Outcome outcome : kAllOutcomes) json.field(to_string(outcome), summary.count(outcome));
  json.close('}').field("wrong_answers", summary.count(EndKind::wrong));
  json.field("peak_memory_bytes", summary.peak_memory)
      .field("span_s", summary.span)
      .field("cpu_total_s", summary.cpu_total);
  write_percentiles(json, "wall_s", summary.wall);
  write_percentiles(json, "cpu_s", summary.cpu);
  write_percentiles(json, "max_rss_bytes", summary.memory);
}

/// Adds a column for each of `names`. One that is `taken` gets a prefix.
void add_columns(Words& heading, const Words& names, const Words& taken, const char* prefix) {
  for (std::string name : names) {
    if (std::ranges::count(taken, name) > 0) {
      while (std::ranges::count(heading, name) + std::ranges::count(names, name) +
                 std::ranges::count(taken, name) >
             0)
        name.insert(0, prefix);
    }
    heading.push_back(std::move(name));
  }
}

Status write_values(JsonWriter& json, Results& results, BufferedOutput& out) {
  json.key("extracted").open('[');
  RF_CHECK(results.for_each_with_values([&](const Record& job, const Extracted& values) {
    json.open('{').field("id", job.id).field("seq", job.seq).field("labels", job.labels);
    write_extracted(json.field("succeeded", job.succeeded()).key("values"),
                    results.extractor().names(), values);
    return out.write(json.close('}').take());
  }));
  json.close(']');
  return Ok{};
}

void write_groups(JsonWriter& json, const Results& results) {
  json.field("by", results.by()->name()).key("groups").open('[');
  for (const JobGroup& group : results.groups()) {
    write_figures(json.open('{').field("value", group.value), group.summary);
    json.close('}');
  }
  json.close(']');
}

}  // namespace

Status json_report(Results& results, BufferedOutput& out) {
  const ResultsSummary summary = RF_TRY(results.summarise());
  JsonWriter json;
  write_figures(json.open('{'), summary);
  if (results.by() != nullptr) write_groups(json, results);
  summary.conditions.write(json);
  if (!results.extractor().names().empty()) RF_CHECK(write_values(json, results, out));
  json.field("warnings", results.warnings()).key("slowest").open('[');
  for (const Record& job : summary.slowest) write_job(json, job);
  json.close(']').key("failures").open('[');
  RF_CHECK(results.for_each([&](const Record& job) {
    if (has_failed(job)) write_job(json, job);
    return out.write(json.take());
  }));
  return out.write(json.close(']').close('}').take(), "\n");
}

Status csv_report(Results& results, BufferedOutput& out) {
  Words heading{"id",        "seq",          "attempt",      "command",       "outcome",
                "exit_code", "signal",       "limit",        "error",         "started_at",
                "wall_s",    "user_s",       "sys_s",        "max_rss_bytes", "memory_peak_bytes",
                "host",      "stdout_bytes", "stderr_bytes", "stdout_end",    "stderr_end"};
  const Words labels = RF_TRY(results.label_names());
  const Words& extracted = results.extractor().names();
  const Words verdict{"succeeded", "mismatch_line"};
  Words own = heading;
  own.insert(own.end(), verdict.begin(), verdict.end());
  Words taken = own;
  taken.insert(taken.end(), extracted.begin(), extracted.end());
  add_columns(heading, labels, taken, "label_");
  heading.insert(heading.end(), verdict.begin(), verdict.end());
  add_columns(heading, extracted, own, "extracted_");
  RF_CHECK(out.write(csv_row(heading)));
  return results.for_each_with_values([&](const Record& job, const Extracted& values) {
    Words cells{job.id,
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
                job.err.kept.value_or("")};
    for (const std::string& name : labels) cells.push_back(label_of(job, name).value_or(""));
    cells.emplace_back(job.succeeded() ? "true" : "false");
    cells.push_back(job.mismatch ? std::to_string(job.mismatch->line) : "");
    for (const auto& value : values) cells.push_back(value.value_or(""));
    return out.write(csv_row(cells));
  });
}

Status trace_report(Results& results, BufferedOutput& out) {
  JsonWriter json;
  json.open('{').field("displayTimeUnit", std::string_view("ms")).key("traceEvents").open('[');
  std::optional<Timestamp> first_start;
  std::vector<TimelineRows> rows(std::max<std::size_t>(results.groups().size(), 1));
  for (std::size_t group = 0; group < results.groups().size(); ++group) {
    json.open('{')
        .field("name", std::string_view("process_name"))
        .field("ph", std::string_view("M"));
    json.field("pid", group + 1).key("args").open('{');
    json.field("name",
               results.by()->name() + " = " + LabelValues::shown(results.groups()[group].value))
        .close('}')
        .close('}');
  }
  RF_CHECK(results.for_each_by_start([&](const Record& job) {
    if (!first_start) first_start = job.started_at;
    // Use whole microseconds, so that rounding cannot make two slices overlap.
    const std::int64_t start = (*job.started_at - *first_start).count();
    const std::int64_t length = job.wall->count() / 1000;
    json.open('{').field("name", job.id).field("cat", to_string(job.outcome));
    const std::size_t group = results.by() != nullptr ? results.by()->number_of(job) : 0;
    json.field("ph", std::string_view("X")).field("pid", group + 1);
    json.field("tid", rows[group].take(static_cast<double>(start), static_cast<double>(length)));
    json.field("ts", start).field("dur", length);
    json.key("args").open('{').field("command", command_line(job.argv, job.shell));
    json.field("end", describe_end(job)).field("host", job.host).close('}').close('}');
    return out.write(json.take());
  }));
  return out.write(json.close(']').close('}').take(), "\n");
}

}  // namespace ringfence
