// Classifies how jobs ended, and sums up their counts, times and memory.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/support/timestamp.hpp"
#include "ringfence/record.hpp"
#include "tools/pipeline/external_sort.hpp"
#include "tools/report/conditions.hpp"

namespace ringfence {

enum class EndKind : std::uint8_t {
  succeeded,
  timeout,
  limit,
  failed,
  crashed,
  error,
  cancelled,
  wrong
};
inline constexpr std::array<std::string_view, 8> kEndKindNames{
    "succeeded", "timeout", "limit", "failed", "crashed", "error", "cancelled", "wrong"};
inline constexpr const char* kWrongAnswer = "wrong answer";

EndKind kind_of(const Record& job);
inline std::string_view name_of(EndKind kind) {
  return kEndKindNames.at(static_cast<std::size_t>(kind));
}
inline bool is_at_a_limit(EndKind kind) {
  return kind == EndKind::timeout || kind == EndKind::limit;
}
/// A word or two, such as "ok", "memory", "exit 3" or "SIGSEGV".
std::string result_of(const Record& job);
std::optional<double> cpu_seconds_of(const Record& job);
/// That of the job's tree, or of its largest process if that is all that was measured.
inline std::optional<std::uint64_t> peak_memory_of(const Record& job) {
  return job.memory_peak_bytes ? job.memory_peak_bytes : job.max_rss_bytes;
}
/// The job's id, and its labels if it has any, as in "7 (input=a, tool=b)".
std::string name_of(const Record& job);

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
  std::size_t count(EndKind kind) const { return kinds.at(static_cast<std::size_t>(kind)); }
  std::size_t succeeded() const { return jobs - failed - count(Outcome::cancelled); }
  /// When the job started, in seconds after the first job.
  std::optional<double> start_of(const Record& job) const;

  std::size_t jobs = 0;
  std::size_t failed = 0;
  std::array<std::size_t, kAllOutcomes.size()> outcomes{};
  std::array<std::size_t, kEndKindNames.size()> kinds{};
  double cpu_total = 0;
  /// In seconds or bytes, over the jobs that have the figure.
  std::optional<Percentiles> wall, cpu, memory;
  std::optional<std::uint64_t> peak_memory;
  std::optional<Timestamp> first_start;
  std::optional<double> span;  ///< From the first start to the last end, in seconds.
  std::vector<Record> slowest;
  std::vector<Record> first_failures;
  Conditions conditions;
};

class Summariser {
 public:
  /// With `keeps_examples`, the summary also gets the slowest jobs, the first failures and the
  /// conditions.
  explicit Summariser(bool keeps_examples) : keeps_examples_(keeps_examples) {}

  Status add(const Record& job);
  Result<ResultsSummary> finish();

 private:
  ResultsSummary summary_;
  ExternalSort<double, std::less<>> wall_, cpu_, memory_;
  std::optional<Timestamp> last_end_;
  bool keeps_examples_;
};

}  // namespace ringfence
