#include "tools/report/results.hpp"

#include <algorithm>
#include <cmath>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/cli/console.hpp"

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

using SortedValues = ExternalSort<double, std::less<>>;

Result<std::optional<Percentiles>> percentiles_of(SortedValues& values) {
  if (values.size() == 0) return std::optional<Percentiles>();
  constexpr std::array kParts{0.0, 0.5, 0.9, 0.99, 1.0};
  std::array<double, kParts.size()> found{};
  double rank = 0;
  RF_CHECK(values.for_each([&](double value) -> Status {
    // Linear between the two nearest ranks.
    for (std::size_t part = 0; part < kParts.size(); ++part) {
      const double wanted = kParts.at(part) * static_cast<double>(values.size() - 1);
      if (rank == std::floor(wanted)) found.at(part) = value;
      if (rank == std::floor(wanted) + 1)
        found.at(part) = std::lerp(found.at(part), value, wanted - std::floor(wanted));
    }
    ++rank;
    return Ok{};
  }));
  return std::optional(Percentiles{found[0], found[1], found[2], found[3], found[4]});
}

void keep_if_slow(std::vector<Record>& slowest, const Record& job) {
  const auto place = std::ranges::upper_bound(slowest, job.wall, std::greater<>(), &Record::wall);
  if (place == slowest.end() && slowest.size() == ResultsSummary::kSlowest) return;
  slowest.insert(place, job);
  if (slowest.size() > ResultsSummary::kSlowest) slowest.pop_back();
}

struct StartEntry {
  Timestamp start;
  IndexEntry entry;
};

struct ByStart {
  bool operator()(const StartEntry& a, const StartEntry& b) const {
    return a.start != b.start ? a.start < b.start : ByPosition()(a.entry, b.entry);
  }
};

}  // namespace

Results::Results(const std::vector<std::string>& paths)
    : index_(paths),
      title_(paths.size() == 1 ? paths[0]
                               : paths[0] + " and " + counted(paths.size() - 1, "other file")) {}

Result<Results> Results::load(const std::vector<std::string>& paths) {
  Results results(paths);
  RF_CHECK(results.index_.add_records(false));
  return results;
}

Result<Record> Results::record_at(const IndexEntry& entry) {
  auto record = parse_record(RF_TRY(index_.text_of(entry)));
  if (!record) return bad_input("a results file was rewritten while it was being read; try again");
  slim(*record);
  return record;
}

Status Results::for_each(const std::function<Status(const Record&)>& visit) {
  return index_.for_each(
      [&](const IndexEntry& entry) -> Status { return visit(RF_TRY(record_at(entry))); });
}

Status Results::for_each_by_start(const std::function<Status(const Record&)>& visit) {
  ExternalSort<StartEntry, ByStart> starts;
  RF_CHECK(index_.for_each([&](const IndexEntry& entry) -> Status {
    const Record job = RF_TRY(record_at(entry));
    return job.started_at && job.wall ? starts.add({*job.started_at, entry}) : Ok{};
  }));
  return starts.for_each(
      [&](const StartEntry& each) -> Status { return visit(RF_TRY(record_at(each.entry))); });
}

Result<ResultsSummary> Results::summarise() {
  ResultsSummary summary;
  SortedValues wall;
  SortedValues cpu;
  SortedValues memory;
  std::optional<Timestamp> last_end;
  RF_CHECK(for_each([&](const Record& job) -> Status {
    ++summary.jobs;
    ++summary.outcomes.at(static_cast<std::size_t>(job.outcome));
    if (has_failed(job) && ++summary.failed <= ResultsSummary::kFirstFailures)
      summary.first_failures.push_back(job);
    if (job.started_at)
      summary.first_start =
          std::min(summary.first_start.value_or(Timestamp::max()), *job.started_at);
    if (job.user && job.sys) RF_CHECK(cpu.add(in_seconds(*job.user + *job.sys)));
    if (job.max_rss_bytes) RF_CHECK(memory.add(static_cast<double>(*job.max_rss_bytes)));
    if (!job.wall) return Ok{};
    if (job.started_at) {
      last_end = std::max(
          last_end,
          std::optional(*job.started_at + std::chrono::floor<Timestamp::duration>(*job.wall)));
    }
    keep_if_slow(summary.slowest, job);
    return wall.add(in_seconds(*job.wall));
  }));
  if (last_end)
    summary.span = std::chrono::duration<double>(*last_end - *summary.first_start).count();
  summary.wall = RF_TRY(percentiles_of(wall));
  summary.cpu = RF_TRY(percentiles_of(cpu));
  summary.memory = RF_TRY(percentiles_of(memory));
  return summary;
}

std::optional<double> ResultsSummary::start_of(const Record& job) const {
  if (!job.started_at || !job.wall) return std::nullopt;
  return std::chrono::duration<double>(*job.started_at - *first_start).count();
}

std::size_t Lanes::take(double start, double length) {
  std::size_t lane = lanes_.size() + 1;
  if (!lanes_.empty() && lanes_.top().first <= start) {
    lane = lanes_.top().second;
    lanes_.pop();
  }
  lanes_.emplace(start + length, lane);
  return lane;
}

}  // namespace ringfence
