#include "tools/ctl/ctl_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/support/text.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

struct TimeKind {
  std::string_view key;
  std::string_view metric;
  std::string_view title;
  std::string_view help;
};
constexpr std::array kTimeKinds{
    TimeKind{"queued_s", "wait", "waiting", "Time from a job's submission to its admission."},
    TimeKind{"setup_s", "setup", "set-up",
             "Time from a job's admission to the start of its program."},
    TimeKind{"wall_s", "wall", "wall time", "Time for which a job's program ran."}};

std::int64_t whole_in(JsonValue value) { return value.integer().value_or(0); }
std::string text_in(JsonValue value) { return std::string(value.string().value_or("")); }

/// Quoted where needed, so that a space in a user's text cannot pass for the end of its column.
std::string cell_of(const std::string& text) { return printable(shell_quote(text)); }

std::vector<std::string> row_of(JsonValue job) {
  std::vector<std::string> labels;
  for (const auto& [name, text] : job["labels"].members())
    labels.push_back(cell_of(std::string(name)) + '=' + cell_of(text_in(text)));
  const std::optional<std::string> shell(job["shell"].string());
  return {
      std::to_string(whole_in(job["number"])),
      cell_of(text_in(job["id"])),
      printable(text_in(job["state"])),
      fmt::format("{:.1f}s", job["age_s"].number().value_or(0)),
      job["client_pid"].is_null() ? "-" : std::to_string(whole_in(job["client_pid"])),
      labels.empty() ? "-" : join(labels, ","),
      printable(command_line(job["argv"].strings().value_or(std::vector<std::string>()), shell))};
}

/// The bucket in which the given share of the jobs is reached.
std::string bucket_at(JsonValue histogram, double share) {
  const auto count = static_cast<double>(whole_in(histogram["count"]));
  double bound = 0;
  for (const JsonValue bucket : histogram["buckets"].items()) {
    bound = bucket["le"].number().value_or(0);
    if (static_cast<double>(whole_in(bucket["count"])) >= share * count)
      return "within " + human_time(bound);
  }
  return "beyond " + human_time(bound);
}

std::string label_value(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '\\' || letter == '"' || letter == '\n') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return quoted + '"';
}

class Metrics {
 public:
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = "ringfence_" + std::string(name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }
  void add(auto value, std::string_view suffix = {}) {
    text += fmt::format("{}{} {}\n", name_, suffix, value);
  }
  void add_labelled(std::string_view label, std::string_view text_of_label, auto value) {
    add(value, fmt::format("{{{}={}}}", label, label_value(text_of_label)));
  }
  void single(std::string_view name, std::string_view help, std::int64_t value) {
    begin(name, name.ends_with("_total") ? "counter" : "gauge", help);
    add(value);
  }

  std::string text;

 private:
  std::string name_;
};

}  // namespace

std::string jobs_table(const std::vector<JsonValue>& jobs, std::size_t width) {
  constexpr std::size_t kWidestPadded = 40;  // One long cell must not widen every row.
  std::vector<std::vector<std::string>> rows{
      {"NUMBER", "ID", "STATE", "AGE", "CLIENT", "LABELS", "COMMAND"}};
  std::ranges::transform(jobs, std::back_inserter(rows), row_of);
  std::vector<std::size_t> widths(rows[0].size() - 1);
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column)
      widths[column] =
          std::max(widths[column], std::min(characters_in(row[column]), kWidestPadded));
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column)
      (line += row[column])
          .append(widths[column] - std::min(widths[column], characters_in(row[column])) + 2, ' ');
    line += row.back();
    (table += width == 0 ? line : shortened(line, width)) += '\n';
  }
  return table;
}

std::string stats_text(JsonValue stats) {
  std::string text;
  const auto add = [&](std::string_view title, const std::string& value) {
    text += fmt::format("{:<12}{}\n", title, printable(value));
  };
  add("state", stats["draining"].boolean() == true ? "draining" : "serving");
  add("jobs",
      fmt::format("{} running, {} queued", whole_in(stats["running"]), whole_in(stats["queued"])));
  std::vector<std::string> finished;
  for (const auto& [outcome, count] : stats["finished"].members()) {
    if (whole_in(count) > 0) finished.push_back(fmt::format("{} {}", whole_in(count), outcome));
  }
  add("finished", finished.empty() ? "none" : join(finished, ", "));
  for (const TimeKind& kind : kTimeKinds) {
    const JsonValue histogram = stats["histograms"][kind.key];
    const auto count = static_cast<double>(whole_in(histogram["count"]));
    if (count == 0) continue;
    add(kind.title, fmt::format("mean {}; half {}; 99% {}",
                                human_time(histogram["sum"].number().value_or(0) / count),
                                bucket_at(histogram, 0.5), bucket_at(histogram, 0.99)));
  }
  std::vector<std::string> free{counted(stats["free_cpus"].items().size(), "CPU")};
  if (const auto memory = stats["free_memory_bytes"].number()) free.push_back(human_size(*memory));
  for (const auto& [name, items] : stats["free"].members())
    free.push_back(fmt::format("{} of {}", items.items().size(), name));
  add("free", join(free, ", "));
  add("clients", std::to_string(whole_in(stats["connections"])));
  if (const JsonValue journal = stats["journal"]; !journal.is_null()) {
    const std::int64_t unsaved = whole_in(journal["unsaved"]);
    add("results", std::string(journal["error"].string().value_or("writable")) +
                       (unsaved > 0 ? fmt::format("; {} unsaved", unsaved) : ""));
  }
  return text;
}

std::string stats_metrics(JsonValue stats) {
  Metrics metrics;
  metrics.single("jobs_queued", "Jobs that wait to start.", whole_in(stats["queued"]));
  metrics.single("jobs_running", "Jobs that run.", whole_in(stats["running"]));
  metrics.single("jobs_submitted_total", "Jobs accepted.", whole_in(stats["submitted"]));
  metrics.begin("jobs_finished_total", "counter", "Jobs that have a record, by its outcome.");
  for (const auto& [outcome, count] : stats["finished"].members())
    metrics.add_labelled("outcome", outcome, whole_in(count));
  for (const TimeKind& kind : kTimeKinds) {
    const JsonValue histogram = stats["histograms"][kind.key];
    metrics.begin(fmt::format("job_{}_seconds", kind.metric), "histogram", kind.help);
    for (const JsonValue bucket : histogram["buckets"].items())
      metrics.add(whole_in(bucket["count"]),
                  fmt::format("_bucket{{le=\"{}\"}}", bucket["le"].number().value_or(0)));
    metrics.add(whole_in(histogram["count"]), R"(_bucket{le="+Inf"})");
    metrics.add(histogram["sum"].number().value_or(0), "_sum");
    metrics.add(whole_in(histogram["count"]), "_count");
  }
  metrics.single("free_cpus", "CPUs that no job has to itself.",
                 std::ssize(stats["free_cpus"].items()));
  if (!stats["free_memory_bytes"].is_null())
    metrics.single("free_memory_bytes", "What is left of the memory budget.",
                   whole_in(stats["free_memory_bytes"]));
  if (!stats["free"].members().empty())
    metrics.begin("free_items", "gauge", "Unused items of each resource.");
  for (const auto& [name, items] : stats["free"].members())
    metrics.add_labelled("resource", name, items.items().size());
  metrics.single("connections", "Clients that are connected.", whole_in(stats["connections"]));
  metrics.single("draining", "1 if the server accepts no more jobs.",
                 stats["draining"].boolean() == true ? 1 : 0);
  if (const JsonValue journal = stats["journal"]; !journal.is_null()) {
    metrics.single("journal_writable", "0 while the results file cannot be written.",
                   journal["error"].is_null() ? 1 : 0);
    metrics.single("journal_unsaved_records", "Records that wait to be written.",
                   whole_in(journal["unsaved"]));
    metrics.single("jobs_refused_total",
                   "Jobs refused because the results file could not be written.",
                   whole_in(journal["refused"]));
  }
  return metrics.text;
}

}  // namespace ringfence
