#include "tools/report/summary.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/support/text.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

using SortedValues = ExternalSort<double, std::less<>>;

Result<std::optional<Percentiles>> percentiles_of(SortedValues& values) {
  if (values.size() == 0) return std::optional<Percentiles>();
  constexpr std::array kParts{0.0, 0.5, 0.9, 0.99, 1.0};
  std::array<double, kParts.size()> found{};
  double rank = 0;
  RF_CHECK(values.for_each([&](double value) -> Status {
    // Interpolate linearly between the two nearest ranks.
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

}  // namespace

EndKind kind_of(const Record& job) {
  switch (job.outcome) {
    case Outcome::exited:
      if (job.succeeded()) return EndKind::succeeded;
      return job.mismatch && job.has_success_code() ? EndKind::wrong : EndKind::failed;
    case Outcome::signaled:
      return EndKind::crashed;
    case Outcome::timed_out:
      return EndKind::timeout;
    case Outcome::limit_exceeded:
      return EndKind::limit;
    case Outcome::cancelled:
      return EndKind::cancelled;
    case Outcome::start_failed:
    case Outcome::lost:
    case Outcome::output_failed:
      break;
  }
  return EndKind::error;
}

std::string result_of(const Record& job) {
  const EndKind kind = kind_of(job);
  if (kind == EndKind::succeeded) return "ok";
  if (kind == EndKind::timeout) return "timeout";
  if (kind == EndKind::wrong) return kWrongAnswer;
  if (kind == EndKind::failed) return "exit " + std::to_string(job.exit_code.value_or(0));
  if (kind == EndKind::limit && job.limit) return std::string(to_string(*job.limit));
  if (kind != EndKind::crashed) return std::string(to_string(job.outcome));
  const char* name = sigabbrev_np(job.signal.value_or(0));
  return name != nullptr ? std::string("SIG") + name
                         : "signal " + std::to_string(job.signal.value_or(0));
}

std::string name_of(const Record& job) {
  std::vector<std::string> labels;
  for (const auto& [name, value] : job.labels)
    labels.push_back(shortened(name, 30) + '=' + shortened(value, 40));
  const std::string id = shortened(job.id, 60);
  return labels.empty() ? id : id + " (" + shortened(join(labels, ", "), 160) + ')';
}

std::optional<double> cpu_seconds_of(const Record& job) {
  return job.user && job.sys ? std::optional(in_seconds(*job.user + *job.sys)) : std::nullopt;
}

Status Summariser::add(const Record& job) {
  ++summary_.jobs;
  ++summary_.outcomes.at(static_cast<std::size_t>(job.outcome));
  ++summary_.kinds.at(static_cast<std::size_t>(kind_of(job)));
  if (has_failed(job) && ++summary_.failed <= ResultsSummary::kFirstFailures && keeps_examples_)
    summary_.first_failures.push_back(job);
  if (job.started_at)
    summary_.first_start =
        std::min(summary_.first_start.value_or(Timestamp::max()), *job.started_at);
  if (const auto cpu = cpu_seconds_of(job)) {
    summary_.cpu_total += *cpu;
    RF_CHECK(cpu_.add(*cpu));
  }
  if (keeps_examples_) summary_.conditions.add(job);
  summary_.peak_memory = std::max(summary_.peak_memory, peak_memory_of(job));
  if (job.max_rss_bytes) RF_CHECK(memory_.add(static_cast<double>(*job.max_rss_bytes)));
  if (!job.wall) return Ok{};
  if (job.started_at) {
    last_end_ = std::max(
        last_end_,
        std::optional(*job.started_at + std::chrono::floor<Timestamp::duration>(*job.wall)));
  }
  if (keeps_examples_) keep_if_slow(summary_.slowest, job);
  return wall_.add(in_seconds(*job.wall));
}

Result<ResultsSummary> Summariser::finish() {
  if (last_end_)
    summary_.span = std::chrono::duration<double>(*last_end_ - *summary_.first_start).count();
  summary_.wall = RF_TRY(percentiles_of(wall_));
  summary_.cpu = RF_TRY(percentiles_of(cpu_));
  summary_.memory = RF_TRY(percentiles_of(memory_));
  return std::move(summary_);
}

std::optional<double> ResultsSummary::start_of(const Record& job) const {
  if (!job.started_at || !job.wall) return std::nullopt;
  return std::chrono::duration<double>(*job.started_at - *first_start).count();
}

}  // namespace ringfence
