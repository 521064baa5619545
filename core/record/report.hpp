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

/// One path of `collect`. What is kept of it comes through the job's exchange file.
struct CollectedSize {
  std::uint64_t bytes = 0;
  std::uint64_t kept = 0;
  bool operator==(const CollectedSize&) const = default;
};

/// Init's account of one job, sent once all the job's processes are gone.
struct Report {
  std::optional<Fault> fault;        ///< Why it did not start, or why its output is not whole.
  bool reusable = false;             ///< The sandbox is as new, and waits for another job.
  StopCause stop = StopCause::none;  ///< The stop that reached the main process while it ran.
  std::optional<Limit> limit;        ///< The first limit that was hit.
  std::optional<Instant> started;
  Features enforced, unenforced;
  Record measured;  ///< The job's record, with only the `measured_field`s of fields.hpp set.
  /// These follow the job's own lists, so that a frame need not repeat the paths.
  std::vector<std::uint64_t> produced_bytes;
  std::vector<std::optional<CollectedSize>> collected;

  std::vector<Hint> hints;

  /// It did not start, and may on a later try.
  bool retryable() const { return !started && fault && fault->scope != Scope::job; }
};

}  // namespace ringfence
