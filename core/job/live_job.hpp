#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/job/state.hpp"
#include "core/record/capture.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// All that is known of a job between its submission and its record.
struct LiveJob {
  LiveJob(Job&& submitted_job, Instant now);

  Job job;
  JobState state;
  Instant submitted;
  std::optional<Instant> admitted;  ///< When the job was admitted. Setup time counts from here.
  std::array<Capture, 2> captures;
  std::optional<Report> report;
  std::optional<Fault> failure;  ///< Why the job could not be launched, or gave no report.

  bool is_captured(std::size_t stream) const;
  /// Makes the record, and moves the captured output into it. Call once, when `state` is done.
  Record conclude(Jail jail, const std::string& host, Instant now);
};

}  // namespace ringfence
