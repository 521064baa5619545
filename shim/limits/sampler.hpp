// Enforces limits that have no cgroup, by reading /proc while the job runs. A job can pass a limit
// between two samples. Where the figures leave a doubt, it is settled in the job's favour.
#pragma once

#include <string>
#include <vector>

#include "core/os/process_tree.hpp"
#include "core/record/report.hpp"
#include "shim/limits/tree_limits.hpp"
#include "shim/limits/tree_usage.hpp"

namespace ringfence {

struct SampledJob {
  const ProcessTree& tree;
  int proc = -1;
  TreeLimits limits;
  /// Whether RLIMIT_NPROC keeps the job within `pids`. Otherwise it is killed once it is past that.
  bool forks_are_refused = false;
  std::vector<std::string> scratch;  ///< The job's file systems in memory.
  /// What the kernel has counted for the processes that init has reaped.
  const Record& reaped;
};

class Sampler {
 public:
  /// Call before the program starts.
  explicit Sampler(SampledJob job);

  /// `inherited` is the memory that a fork of a template is born with.
  void note_start(pid_t main, std::uint64_t inherited);
  /// Call before init reaps, since a process that has ended is evidence for `pids`.
  void before_reaping();
  /// Call when all the job's processes are gone.
  void note_end() { sample(); }

  Duration until_next_sample() const;
  /// Takes a sample if one is due. Returns the limit that the job has passed.
  std::optional<Limit> exceeded();
  bool pids_were_hit() const;
  void measure(Report& report) const;

 private:
  ProcessSample read_processes() const;
  std::uint64_t scratch_in_use() const;
  std::uint64_t memory_of(const ProcessSample& processes);
  std::uint64_t divide_shared_memory(const ProcessSample& processes, std::uint64_t in_scratch);
  void note_peaks(const ProcessSample& processes);
  void note_threads(const ProcessSample& processes);
  void add_up(ProcessSample processes);
  void sample();

  SampledJob job_;
  std::uint64_t scratch_at_start_;
  std::uint64_t inherited_ = 0;
  ProcessSample last_;
  Duration interval_{};
  Instant sample_at_{};
  Instant divide_at_{};
  std::optional<Limit> passed_;
  bool is_in_doubt_ = false;  // The last sample was over a limit, and the next one decides.

  std::uint64_t memory_peak_ = 0;
  std::uint64_t most_resident_ = 0;
  std::uint64_t most_of_files_ = 0;
  Duration cpu_used_{};
  Duration cpu_lost_{};
  pid_t last_id_ = 0;
  bool was_at_pids_ = false;
  bool may_just_have_hit_pids_ = false;
};

}  // namespace ringfence
