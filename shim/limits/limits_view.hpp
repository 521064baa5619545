#pragma once

#include <span>
#include <string>

#include "ringfence/job.hpp"
#include "shim/limits/cgroup_host.hpp"
#include "shim/mounts/generated_files.hpp"

namespace ringfence {

/// Shows a job its limits in /sys/fs/cgroup, where language runtimes look. They search mountinfo,
/// so the real cgroups are mounted, but covered by plain files that say nothing of other jobs.
class LimitsView {
 public:
  LimitsView(const HostTree& host, const CgroupHost& cgroups, GeneratedFiles& store)
      : host_(host), cgroups_(cgroups), store_(store) {}

  /// Does nothing for a job without limits. `directories` are the paths of the job's cgroups.
  Fallible<> add_to(View& view, const Job& job, std::span<const std::string> directories);

 private:
  Fallible<> mount_hierarchies();
  Fallible<> write_limits(const OwnCgroup& hierarchy, const std::string& directory,
                          const CgroupLimits& limits);

  const HostTree& host_;
  const CgroupHost& cgroups_;
  GeneratedFiles& store_;
  bool is_mounted_ = false;
  // The last memory and pids limits.
  std::optional<std::array<std::optional<std::uint64_t>, 2>> written_;
};

}  // namespace ringfence
