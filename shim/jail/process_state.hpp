#pragma once

#include <sys/resource.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ringfence {

/// The settings that another process of the same user can change in this process, and that children
/// inherit. Comparing two snapshots shows whether a job has tampered with init or the launcher.
class ProcessState {
 public:
  /// `root` is the host's root directory. If it is -1, the settings in /proc/self are left out.
  static ProcessState now(int root = -1);

  bool operator==(const ProcessState&) const = default;

 private:
  std::array<std::uint64_t, 7> scheduling_{};  // A `sched_attr`: policy, nice, slice and clamps.
  long io_priority_ = 0;
  long timer_slack_ = 0;
  std::vector<unsigned> cpus_;
  std::array<std::array<rlim_t, 2>, RLIM_NLIMITS> limits_{};
  std::string settings_;
};

}  // namespace ringfence
