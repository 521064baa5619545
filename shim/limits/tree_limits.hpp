#pragma once

#include <cstdint>
#include <optional>

#include "ringfence/job.hpp"

namespace ringfence {

/// Some of a job's limits on its whole process tree.
struct TreeLimits {
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> pids;
  std::optional<Duration> cpu_time;

  bool any() const { return memory || pids || cpu_time; }
};

}  // namespace ringfence
