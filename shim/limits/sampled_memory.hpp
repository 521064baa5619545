#pragma once

#include <string>
#include <vector>

#include "core/support/instant.hpp"
#include "ringfence/record.hpp"
#include "shim/limits/tree_usage.hpp"

namespace ringfence {

/// Measures the CPU time of some work, to tell how long to pause before it is done again.
class WorkTimer {
 public:
  WorkTimer();
  Duration pause() const;

 private:
  Duration start_;
};

/// An estimate for a job that ended before the first sample. Each page of its own took a fault.
std::uint64_t memory_never_sampled(const Record& reaped);

/// Works out a job's memory from samples of its processes. Every figure is a lower bound.
class SampledMemory {
 public:
  /// Call before the program starts. `scratch` are the job's file systems in memory.
  SampledMemory(int proc, std::vector<std::string> scratch);

  /// Leaves out what a fork of a template is born with.
  void leave_out(std::uint64_t inherited) { inherited_ = inherited; }
  /// What the job has now. Pages that may be shared are looked at only if they could take it past
  /// `peak`, and unless `at_any_cost`, only now and then.
  std::uint64_t now(const ProcessSample& processes, std::uint64_t peak, bool at_any_cost);
  /// The most that one process has had, even between two samples. `reaped` has the kernel's figures
  /// for those that init has reaped.
  std::uint64_t peak_of_one(const ProcessSample& processes, const Record& reaped);

 private:
  std::uint64_t scratch_in_use() const;
  std::uint64_t divide_shared_pages(const ProcessSample& processes);

  int proc_;
  std::vector<std::string> scratch_;
  std::uint64_t scratch_at_start_;
  std::uint64_t huge_pages_at_start_;
  std::uint64_t inherited_ = 0;
  Instant divide_at_{};

  std::uint64_t most_resident_ = 0;
  std::uint64_t most_of_files_ = 0;
  std::uint64_t most_faulted_in_ = 0;
  std::uint64_t last_largest_ = 0;
  std::uint64_t last_faults_ = 0;
  std::uint64_t peak_of_one_ = 0;
};

}  // namespace ringfence
