// What every form of report is made from. No form holds all the records: each is written as they
// pass, from a summary that an earlier pass made.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <vector>

#include "core/support/timestamp.hpp"
#include "ringfence/record.hpp"
#include "tools/pipeline/buffered_output.hpp"
#include "tools/results/record_index.hpp"

namespace ringfence {

inline constexpr std::array kAllOutcomes{
    Outcome::exited,         Outcome::signaled,     Outcome::timed_out, Outcome::cancelled,
    Outcome::limit_exceeded, Outcome::start_failed, Outcome::lost,      Outcome::output_failed};

inline bool has_failed(const Record& job) {
  return !job.succeeded() && job.outcome != Outcome::cancelled;
}

struct Percentiles {
  double min, p50, p90, p99, max;
};

struct ResultsSummary {
  static constexpr std::size_t kSlowest = 10;
  static constexpr std::size_t kFirstFailures = 50;

  std::size_t count(Outcome outcome) const {
    return outcomes.at(static_cast<std::size_t>(outcome));
  }
  std::size_t succeeded() const { return jobs - failed - count(Outcome::cancelled); }
  /// Seconds after the first start.
  std::optional<double> start_of(const Record& job) const;

  std::size_t jobs = 0;
  std::size_t failed = 0;
  std::array<std::size_t, kAllOutcomes.size()> outcomes{};
  /// In seconds or bytes, over the jobs for which it was measured.
  std::optional<Percentiles> wall, cpu, memory;
  std::optional<Timestamp> first_start;
  std::optional<double> span;  ///< From the first start to the last end, in seconds.
  std::vector<Record> slowest;
  std::vector<Record> first_failures;
};

/// The last record for each key, with only the end of its output.
class Results {
 public:
  static Result<Results> load(const std::vector<std::string>& paths);

  /// In input order.
  Status for_each(const std::function<Status(const Record&)>& visit);
  /// Those that started, in that order.
  Status for_each_by_start(const std::function<Status(const Record&)>& visit);
  Result<ResultsSummary> summarise();

  std::size_t superseded() const { return index_.superseded(); }
  const std::vector<std::string>& damage() const { return index_.damage(); }
  const std::string& title() const { return title_; }

 private:
  explicit Results(const std::vector<std::string>& paths);
  Result<Record> record_at(const IndexEntry& entry);

  RecordIndex index_;
  std::string title_;
};

/// Gives jobs rows of a timeline in which no two overlap.
class Lanes {
 public:
  /// Call in the order of the starts. The first lane is 1.
  std::size_t take(double start, double length);

 private:
  using Busy = std::pair<double, std::size_t>;  // Until when, and which lane.
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> lanes_;
};

Status terminal_report(Results& results, BufferedOutput& out);
Status json_report(Results& results, BufferedOutput& out);
Status csv_report(Results& results, BufferedOutput& out);
Status junit_report(Results& results, BufferedOutput& out);
Status trace_report(Results& results, BufferedOutput& out);
Status html_report(Results& results, BufferedOutput& out);

}  // namespace ringfence
