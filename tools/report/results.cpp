#include "tools/report/results.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "core/support/quantile.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/cli/console.hpp"
#include "tools/results/record_file.hpp"

namespace ringfence {
namespace {

void keep_end(Output& output, std::size_t most) {
  if (!output.kept || output.kept->size() <= most) return;
  std::string_view end = std::string_view(*output.kept).substr(output.kept->size() - most);
  for (int skipped = 0; skipped < 3 && utf8_length(end) == 0; ++skipped) end.remove_prefix(1);
  std::string(end).swap(*output.kept);
  output.truncated = true;
}

void slim(Record& record) {
  const std::size_t most = record.succeeded() ? 500 : 4000;
  keep_end(record.out, most);
  keep_end(record.err, most);
  record.enforced = std::vector<std::string>();
}

template <class Measure>
std::optional<Percentiles> percentiles_of(const std::vector<Record>& jobs, Measure measure) {
  std::vector<double> values;
  for (const Record& job : jobs) {
    if (const std::optional<double> value = measure(job)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return Percentiles{values.front(), quantile(values, 0.5), quantile(values, 0.9),
                     quantile(values, 0.99), values.back()};
}

void assign_lanes(Results& results) {
  std::vector<std::pair<double, std::size_t>> starts;
  for (std::size_t index = 0; index < results.jobs.size(); ++index) {
    if (const auto start = results.start_of(results.jobs[index]))
      starts.emplace_back(*start, index);
  }
  std::ranges::sort(starts);
  results.lanes.resize(results.jobs.size());
  using Busy = std::pair<double, std::size_t>;  // Until when, and which lane.
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> lanes;
  for (const auto& [start, index] : starts) {
    std::size_t lane = lanes.size() + 1;
    if (!lanes.empty() && lanes.top().first <= start) {
      lane = lanes.top().second;
      lanes.pop();
    }
    lanes.emplace(start + in_seconds(*results.jobs[index].wall), lane);
    results.lanes[index] = lane;
  }
}

}  // namespace

Result<Results> Results::load(const std::vector<std::string>& paths) {
  Results results;
  std::unordered_map<std::string, std::size_t> places;
  for (const std::string& path : paths) {
    RecordFile file = RF_TRY(RecordFile::open(path));
    while (auto stored = RF_TRY(file.next())) {
      slim(stored->record);
      const auto [place, is_new] = places.try_emplace(stored->record.key, results.jobs.size());
      if (is_new) results.jobs.emplace_back();
      results.superseded += is_new ? 0 : 1;
      results.jobs[place->second] = std::move(stored->record);
    }
    if (const auto damage = file.damage()) say(*damage);
  }
  std::ranges::stable_sort(results.jobs, {}, &Record::seq);
  for (const Record& job : results.jobs) {
    if (job.started_at && (!results.first_start || job.started_at < results.first_start)) {
      results.first_start = job.started_at;
    }
  }
  assign_lanes(results);
  results.title =
      paths.size() == 1 ? paths[0] : paths[0] + " and " + counted(paths.size() - 1, "other file");
  return results;
}

std::size_t Results::count(Outcome outcome) const {
  return static_cast<std::size_t>(std::ranges::count(jobs, outcome, &Record::outcome));
}

std::vector<const Record*> Results::failures() const {
  std::vector<const Record*> failed;
  for (const Record& job : jobs) {
    if (!job.succeeded() && job.outcome != Outcome::cancelled) failed.push_back(&job);
  }
  return failed;
}

std::vector<const Record*> Results::slowest(std::size_t most) const {
  std::vector<const Record*> timed;
  for (const Record& job : jobs) {
    if (job.wall) timed.push_back(&job);
  }
  std::ranges::stable_sort(timed, std::greater<>(), &Record::wall);
  timed.resize(std::min(most, timed.size()));
  return timed;
}

std::optional<Percentiles> Results::wall() const {
  return percentiles_of(jobs, [](const Record& job) {
    return job.wall ? std::optional(in_seconds(*job.wall)) : std::nullopt;
  });
}

std::optional<Percentiles> Results::cpu() const {
  return percentiles_of(jobs, [](const Record& job) {
    return job.user && job.sys ? std::optional(in_seconds(*job.user + *job.sys)) : std::nullopt;
  });
}

std::optional<Percentiles> Results::memory() const {
  return percentiles_of(jobs,
                        [](const Record& job) { return std::optional<double>(job.max_rss_bytes); });
}

std::optional<double> Results::start_of(const Record& job) const {
  if (!job.started_at || !job.wall) return std::nullopt;
  return std::chrono::duration<double>(*job.started_at - *first_start).count();
}

std::optional<double> Results::span() const {
  std::optional<double> last_end;
  for (const Record& job : jobs) {
    if (const auto start = start_of(job)) {
      last_end = std::max(last_end.value_or(0), *start + in_seconds(*job.wall));
    }
  }
  return last_end;
}

}  // namespace ringfence
