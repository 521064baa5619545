// shim/limits enforces `memory`, `pids` and `cpu_time`, which cover a job's whole process tree.
// Each is left to a cgroup if there can be one, and is otherwise sampled.
//
//   job_limits     this file: one job's limits, whichever way each is enforced
//   cgroup_host    the launcher finds where it may make cgroups; systemd_scope asks for a place
//   cgroup_job     init makes a job's cgroups there, sets the limits and reads the counters
//   memory_peak    works out the peak from those counters, without the page cache
//   sampler        init reads /proc instead; tree_usage and sampled_memory add the figures up
//   limits_view    generates files in /sys/fs/cgroup that tell the job its limits
#pragma once

#include <optional>
#include <vector>

#include "shim/limits/cgroup_job.hpp"
#include "shim/limits/sampler.hpp"

namespace ringfence {

class JobLimits {
 public:
  /// `cgroups` are the sandbox's, and may outlive the job.
  JobLimits(const CgroupHost& host, std::uint64_t sandbox, const SandboxSpec& spec,
            JobCgroups& cgroups, const Launch& launch);

  /// Makes the job's own cgroups as new.
  Fallible<> prepare_cgroups() {
    return cgroups_.prepare(host_, sandbox_, exact_, longest_reading_interval_);
  }
  /// Opens the cgroups of `join_cgroup`. `root` is the host's.
  Fallible<> open_given_cgroups(int root, const Job& job);
  /// A process joins the job's cgroups by writing "0" to each of these descriptors.
  std::vector<int> join_fds() const;

  const TreeLimits& sampled() const { return sampled_; }
  /// Says which limits are sampled, why, and what the cure is. Empty if none is.
  const std::optional<Hint>& notice() const { return notice_; }
  void sample(SampledJob job) { sampler_.emplace(std::move(job)); }
  /// Null unless `sample` was called.
  Sampler* sampler() { return sampler_ ? &*sampler_ : nullptr; }

  int memory_alarm() const { return cgroups_.memory_alarm(); }
  /// When `exceeded` must be called next.
  std::optional<Duration> until_next_check() const;
  /// The limit for which the job must be killed.
  std::optional<Limit> exceeded();
  bool pids_were_hit() const;
  void measure(Report& report);

 private:
  const CgroupHost& host_;
  std::uint64_t sandbox_;
  JobCgroups& cgroups_;
  Duration longest_reading_interval_;
  TreeLimits exact_;
  TreeLimits sampled_;
  std::optional<Hint> notice_;
  std::vector<Fd> given_;
  std::optional<Sampler> sampler_;
};

/// The places in the view whose files are kept in memory, and so count as the job's.
std::vector<std::string> places_in_memory(const View& view);

}  // namespace ringfence
