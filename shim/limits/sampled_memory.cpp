#include "shim/limits/sampled_memory.hpp"

#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/os/os.hpp"

namespace ringfence {
namespace {

constexpr std::uint64_t kMebibyte = 1U << 20U;

std::uint64_t without(std::uint64_t amount, std::uint64_t part) {
  return amount - std::min(amount, part);
}

/// A program's `ru_maxrss` starts from init's, and then says nothing about the program.
bool is_above_inits_peak(std::uint64_t bytes) {
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  return bytes > (static_cast<std::uint64_t>(own.ru_maxrss) << 10U) + kMebibyte;
}

std::uint64_t faults_in(const Record& reaped) {
  std::uint64_t faults = 0;
  for (const auto& [name, count] : reaped.counters) faults += name.ends_with("_faults") ? count : 0;
  return faults;
}

}  // namespace

std::uint64_t memory_never_sampled(const Record& reaped) {
  return std::min(reaped.max_rss_bytes.value_or(0),
                  faults_in(reaped) * static_cast<std::uint64_t>(getpagesize()));
}

WorkTimer::WorkTimer() : start_(clock_now(CLOCK_THREAD_CPUTIME_ID)) {}

Duration WorkTimer::pause() const {
  constexpr int kPauseToCost = 40;
  return std::min<Duration>(kPauseToCost * (clock_now(CLOCK_THREAD_CPUTIME_ID) - start_),
                            std::chrono::seconds(1));
}

SampledMemory::SampledMemory(int proc, std::vector<std::string> scratch)
    : proc_(proc),
      scratch_(std::move(scratch)),
      scratch_at_start_(scratch_in_use()),
      huge_pages_at_start_(huge_pages_given(proc)) {}

std::uint64_t SampledMemory::scratch_in_use() const {
  std::uint64_t bytes = 0;
  for (const std::string& path : scratch_) {
    if (struct statfs system{}; statfs(path.c_str(), &system) == 0)
      bytes += (system.f_blocks - system.f_bfree) * static_cast<std::uint64_t>(system.f_bsize);
  }
  return bytes;
}

std::uint64_t SampledMemory::divide_shared_pages(const ProcessSample& processes) {
  const WorkTimer timer;
  std::uint64_t sum = 0;
  for (const ProcessUsage& process : processes) {
    if (borrows_memory(process, processes)) continue;
    if (const auto share = proportional_memory_of(proc_, process.pid)) {
      sum += *share;
    } else if (const auto hidden = usage_of(proc_, process.pid, true)) {
      // A process can hide its pages from us, and then counts in full.
      sum += hidden->memory.anonymous;
    }
  }
  divide_at_ = clock_now() + timer.pause();
  return sum;
}

std::uint64_t SampledMemory::now(const ProcessSample& processes, std::uint64_t peak,
                                 bool at_any_cost) {
  const std::uint64_t in_scratch = without(scratch_in_use(), scratch_at_start_);
  const auto [least, most] = memory_bounds(processes);
  const bool may_matter =
      most > std::max(least, without(peak + inherited_, in_scratch)) + kMebibyte;
  const bool divides = may_matter && (at_any_cost || clock_now() >= divide_at_);
  return in_scratch +
         without(std::max(least, divides ? divide_shared_pages(processes) : 0), inherited_);
}

/// The kernel's peak includes mapped files, which a cgroup would have dropped, and which may have
/// come and gone between two samples. But each page of a process's own takes a fault, where one
/// fault maps many pages of a file.
std::uint64_t SampledMemory::peak_of_one(const ProcessSample& processes, const Record& reaped) {
  const std::uint64_t resident_before = most_resident_;
  const std::uint64_t faults = faults_of(processes) + faults_in(reaped);
  most_faulted_in_ =
      std::max(most_faulted_in_, std::exchange(last_largest_, 0) +
                                     without(faults, std::exchange(last_faults_, faults)) *
                                         static_cast<std::uint64_t>(getpagesize()));
  for (const ProcessUsage& process : processes) {
    most_resident_ = std::max(most_resident_, process.memory.peak);
    most_of_files_ = std::max(most_of_files_, process.memory.files + process.memory.shared);
    last_largest_ = std::max(last_largest_, without(process.memory.anonymous, inherited_));
  }
  if (const auto ended = reaped.max_rss_bytes.value_or(0);
      ended > most_resident_ && is_above_inits_peak(ended))
    most_resident_ = ended;
  if (most_resident_ == resident_before) return peak_of_one_;

  const std::uint64_t own = without(most_resident_, inherited_ + most_of_files_);
  peak_of_one_ = std::max(peak_of_one_, std::min(own, most_faulted_in_));
  // A huge page takes only one fault too. Those may be another program's, so allow for more files.
  if (const auto safely_own = without(own, std::max(most_of_files_, 4 * kMebibyte));
      safely_own > peak_of_one_) {
    const std::uint64_t in_huge_pages = huge_pages_given(proc_) - huge_pages_at_start_;
    peak_of_one_ = std::max(peak_of_one_, std::min(safely_own, most_faulted_in_ + in_huge_pages));
  }
  return peak_of_one_;
}

}  // namespace ringfence
