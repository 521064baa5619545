// Enforces limits that have no cgroup, by reading /proc while the job runs. A job can pass a limit
// between two samples. Where the figures leave a doubt, it is settled in the job's favour.
#pragma once

#include <string>
#include <vector>

#include "core/os/process_tree.hpp"
#include "core/record/report.hpp"
#include "shim/limits/sampled_memory.hpp"
#include "shim/limits/tree_limits.hpp"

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
  /// Call before init reaps a process, since until then it counts against `pids`.
  void before_reaping();
  /// Call when all the job's processes are gone.
  void note_end() { sample(); }

  Duration until_next_sample() const;
  /// Takes a sample if one is due. Returns the limit that the job has passed.
  std::optional<Limit> exceeded();
  bool pids_were_hit() const;
  void measure(Report& report) const;

 private:
  /// With `pids`, the newest process id is read too, before and after the processes.
  struct JobSample {
    pid_t id_before = 0;
    ProcessSample processes;
    pid_t id_after = 0;
  };

  JobSample read_processes() const;
  bool is_near_pids(std::uint64_t threads) const;
  void note_threads(const JobSample& now);
  void add_up(JobSample taken);
  void sample();

  SampledJob job_;
  pid_t main_ = 0;
  JobSample last_;
  Duration interval_{};
  Instant sample_at_{};
  Instant hurry_until_{};
  std::optional<Limit> passed_;
  bool is_in_doubt_ = false;  // The last sample was over a limit, and the next one decides.

  std::optional<SampledMemory> memory_;
  std::uint64_t memory_peak_ = 0;
  Duration cpu_used_{};
  Duration cpu_lost_{};
  std::uint64_t most_threads_ = 1;
  bool was_at_pids_ = false;
  bool has_just_filled_pids_ = false;
};

}  // namespace ringfence
