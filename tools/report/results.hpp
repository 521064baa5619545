// What every form of report is made from.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ringfence/record.hpp"

namespace ringfence {

inline constexpr std::array kAllOutcomes{
    Outcome::exited,         Outcome::signaled,     Outcome::timed_out, Outcome::cancelled,
    Outcome::limit_exceeded, Outcome::start_failed, Outcome::lost};

struct Percentiles {
  double min, p50, p90, p99, max;
};

struct Results {
  /// The last record for each key, in input order, with only the end of its output.
  static Result<Results> load(const std::vector<std::string>& paths);

  std::size_t count(Outcome outcome) const;
  std::vector<const Record*> failures() const;
  std::vector<const Record*> slowest(std::size_t most) const;
  /// In seconds or bytes, over the jobs for which it was measured.
  std::optional<Percentiles> wall() const;
  std::optional<Percentiles> cpu() const;
  std::optional<Percentiles> memory() const;
  /// From the first start to the last end, in seconds.
  std::optional<double> span() const;
  /// Seconds after the first start.
  std::optional<double> start_of(const Record& job) const;

  std::vector<Record> jobs;
  /// For each job, a row of a timeline in which no two overlap; 0 if it never started.
  std::vector<std::size_t> lanes;
  std::size_t superseded = 0;
  std::optional<std::chrono::sys_time<std::chrono::microseconds>> first_start;
  std::string title;
};

std::string terminal_report(const Results& results);
std::string json_report(const Results& results);
std::string csv_report(const Results& results);
std::string junit_report(const Results& results);
std::string trace_report(const Results& results);
std::string html_report(const Results& results);

}  // namespace ringfence
