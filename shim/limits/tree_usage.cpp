#include "shim/limits/tree_usage.hpp"

#include <algorithm>

namespace ringfence {
namespace {

const ProcessUsage* find_process(const ProcessSample& sample, pid_t pid) {
  const auto found = std::ranges::lower_bound(sample, pid, {}, &ProcessUsage::pid);
  return found != sample.end() && found->pid == pid ? &*found : nullptr;
}

}  // namespace

bool borrows_memory(const ProcessUsage& process, const ProcessSample& all) {
  const ProcessUsage* parent = process.is_fork ? find_process(all, process.parent) : nullptr;
  return parent != nullptr && parent->memory.files == process.memory.files;
}

MemoryBounds memory_bounds(const ProcessSample& sample, std::uint64_t in_scratch) {
  MemoryUsage sum;
  MemoryUsage largest;
  std::uint64_t of_programs = 0;
  for (const ProcessUsage& process : sample) {
    if (borrows_memory(process, sample)) continue;
    const MemoryUsage& own = process.memory;
    sum = {sum.anonymous + own.anonymous, sum.shared + own.shared};
    largest = {std::max(largest.anonymous, own.anonymous), std::max(largest.shared, own.shared)};
    if (!process.is_fork) of_programs += own.anonymous;
  }
  return {std::max(of_programs, largest.anonymous) + std::max(in_scratch, largest.shared),
          sum.anonymous + std::max(in_scratch, sum.shared)};
}

std::uint64_t threads_in(const ProcessSample& sample) {
  std::uint64_t threads = 0;
  for (const ProcessUsage& process : sample) threads += process.threads;
  return threads;
}

Duration cpu_time_of(const ProcessSample& sample) {
  Duration time{};
  for (const ProcessUsage& process : sample) time += process.cpu;
  return time;
}

Duration cpu_time_lost(const ProcessSample& before, const ProcessSample& now) {
  Duration time{};
  for (const ProcessUsage& process : before) {
    const ProcessUsage* parent = find_process(now, process.parent);
    if (parent != nullptr && parent->ignores_children && find_process(now, process.pid) == nullptr)
      time += process.cpu;
  }
  return time;
}

bool has_waited(const ProcessSample& before, const ProcessSample& now) {
  return std::ranges::any_of(now, [&](const ProcessUsage& process) {
    const ProcessUsage* earlier = find_process(before, process.pid);
    return process.faults_of_waited > (earlier != nullptr ? earlier->faults_of_waited : 0);
  });
}

}  // namespace ringfence
