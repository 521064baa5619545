#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/record/features.hpp"
#include "core/record/hint.hpp"
#include "core/support/fault.hpp"
#include "core/support/instant.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

enum class StopCause : std::uint8_t { none, deadline, cancel, limit };

/// The sizes of one file of `collect`. The kept bytes travel in the job's exchange file, a memfd.
struct CollectedSize {
  std::uint64_t bytes = 0;
  std::uint64_t kept = 0;
  bool operator==(const CollectedSize&) const = default;
};

/// Init's account of one job, sent once all the job's processes are gone.
struct Report {
  std::optional<Fault> fault;        ///< Why the job did not start, or its output is incomplete.
  bool reusable = false;             ///< The sandbox has been reset, and waits for another job.
  StopCause stop = StopCause::none;  ///< The stop that reached the main process while it ran.
  std::optional<Limit> limit;        ///< The first limit that was hit.
  std::optional<Instant> started;
  Features enforced, unenforced;
  Record measured;  ///< The job's record, with only the `measured_field`s of fields.hpp set.
  /// These two are in the order of `Job::outputs` and `collect`, so a frame need not repeat paths.
  std::vector<std::optional<std::uint64_t>> produced_bytes;
  std::vector<std::optional<CollectedSize>> collected;

  std::vector<Hint> hints;

  /// Whether the job failed to start, but may start on a later try.
  bool retryable() const { return !started && fault && fault->scope != Scope::job; }
};

}  // namespace ringfence
