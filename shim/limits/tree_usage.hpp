// Adds up what the processes of one job use, as a cgroup would have counted it. This is arithmetic
// alone: sampler.hpp takes the samples.
#pragma once

#include <cstdint>
#include <vector>

#include "core/os/process_usage.hpp"

namespace ringfence {

/// Sorted by process id.
using ProcessSample = std::vector<ProcessUsage>;

/// Between vfork and exec, a child has its parent's very memory, and must not count it again. It
/// is known by having its parent's figures, and by having done next to nothing.
bool borrows_memory(const ProcessUsage& process, const ProcessSample& all);

/// The memory that a tree has at least and at most. They differ by the pages that may be shared.
struct MemoryBounds {
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};
MemoryBounds memory_bounds(const ProcessSample& sample);

std::uint64_t faults_of(const ProcessSample& sample);
std::uint64_t threads_in(const ProcessSample& sample);
Duration cpu_time_of(const ProcessSample& sample);
/// The CPU time of the processes that have ended since `before`, with no parent to add it up.
Duration cpu_time_lost(const ProcessSample& before, const ProcessSample& now);
/// Whether any process has waited for a child since `before`.
bool has_waited(const ProcessSample& before, const ProcessSample& now);

}  // namespace ringfence
