#pragma once

#include <sys/resource.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ringfence {

/// All that another process of the same user can change in this one, and its children inherit.
class ProcessState {
 public:
  /// Some of it can be changed only by writing to /proc. Without `root`, the host's, that is left
  /// out.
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
