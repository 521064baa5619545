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
  if (parent == nullptr) return false;
  constexpr std::uint64_t kMostFaultsBeforeExec = 128;
  // The parent's other threads may allocate between the two looks.
  const auto [less, more] = std::minmax(parent->memory.anonymous, process.memory.anonymous);
  return parent->memory.files == process.memory.files && more - less <= more / 8 &&
         process.faults <= kMostFaultsBeforeExec;
}

MemoryBounds memory_bounds(const ProcessSample& sample) {
  std::uint64_t sum = 0;
  std::uint64_t largest = 0;
  std::uint64_t of_programs = 0;
  for (const ProcessUsage& process : sample) {
    if (borrows_memory(process, sample)) continue;
    sum += process.memory.anonymous + process.memory.shared;
    largest = std::max(largest, process.memory.anonymous);
    if (!process.is_fork) of_programs += process.memory.anonymous;
  }
  return {std::max(of_programs, largest), sum};
}

std::uint64_t faults_of(const ProcessSample& sample) {
  std::uint64_t faults = 0;
  for (const ProcessUsage& process : sample) faults += process.faults + process.faults_of_waited;
  return faults;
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
