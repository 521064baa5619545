#include "core/record/stats.hpp"

#include "core/support/json_writer.hpp"

namespace ringfence {
namespace {

void add_to_histogram(Histogram& histogram, std::optional<Duration> time) {
  if (!time) return;
  const double seconds = std::chrono::duration<double>(*time).count();
  for (std::size_t bucket = 0; bucket < Histogram::kBounds.size(); ++bucket) {
    if (seconds <= Histogram::kBounds.at(bucket)) ++histogram.at_most.at(bucket);
  }
  ++histogram.count;
  histogram.sum += seconds;
}

void write_histogram(JsonWriter& json, std::string_view name, const Histogram& histogram) {
  json.key(name).open('{').field("count", histogram.count).field("sum", histogram.sum);
  json.key("buckets").open('[');
  for (std::size_t bucket = 0; bucket < Histogram::kBounds.size(); ++bucket) {
    json.open('{').field("le", Histogram::kBounds.at(bucket));
    json.field("count", histogram.at_most.at(bucket)).close('}');
  }
  json.close(']').close('}');
}

}  // namespace

void add_to_stats(Stats& stats, const Record& record) {
  ++stats.finished[record.outcome];
  add_to_histogram(stats.queued_times, record.queued);
  add_to_histogram(stats.setup_times, record.setup);
  add_to_histogram(stats.wall_times, record.wall);
}

std::string to_json(const Stats& stats) {
  JsonWriter json;
  json.open('{').field("event", std::string_view("stats")).field("id", std::nullopt);
  json.field("queued", stats.queued).field("running", stats.running).key("finished").open('{');
  for (const auto& [outcome, count] : stats.finished) json.field(to_string(outcome), count);
  json.close('}').field("free", stats.free);
  json.field("free_cpus", stats.free_cpus).field("free_memory_bytes", stats.free_memory);
  json.field("submitted", stats.submitted).key("histograms").open('{');
  write_histogram(json, "queued_s", stats.queued_times);
  write_histogram(json, "setup_s", stats.setup_times);
  write_histogram(json, "wall_s", stats.wall_times);
  return json.close('}').close('}').take();
}

std::string to_json(const JobStatus& status) {
  constexpr std::array<std::string_view, 3> kStates{"queued", "running", "stopping"};
  JsonWriter json;
  json.open('{').field("number", status.number).field("id", status.id);
  json.field("state", kStates.at(static_cast<std::size_t>(status.state)));
  json.field("age_s", status.age)
      .field("client_pid", status.client_pid)
      .field("labels", status.labels);
  return json.field("argv", status.argv).field("shell", status.shell).close('}').take();
}

}  // namespace ringfence
