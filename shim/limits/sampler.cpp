#include "shim/limits/sampler.hpp"

#include <sys/resource.h>
#include <sys/vfs.h>

#include <algorithm>
#include <tuple>

#include "core/os/os.hpp"

namespace ringfence {
namespace {

constexpr Duration kShortestInterval = std::chrono::milliseconds(10);
/// For a job in which nothing changes, so that thousands of sleeping jobs cost little.
constexpr Duration kIdleInterval = std::chrono::milliseconds(100);
/// After a costly sample, as of a large tree, the next one waits this many times as long.
constexpr int kPauseToCost = 40;
constexpr Duration kLongestInterval = std::chrono::seconds(1);
constexpr std::uint64_t kMebibyte = 1U << 20U;

std::uint64_t less(std::uint64_t amount, std::uint64_t part) {
  return amount - std::min(amount, part);
}

/// Measures the CPU time of some work, to tell how long to pause before it is done again.
class WorkTimer {
 public:
  Duration pause() const { return std::min(kPauseToCost * (now() - start_), kLongestInterval); }

 private:
  static Duration now() { return clock_now(CLOCK_THREAD_CPUTIME_ID); }
  Duration start_ = now();
};

/// A program's `ru_maxrss` starts from init's, and then says nothing about the program.
bool is_above_inits_peak(std::uint64_t bytes) {
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  return bytes > (static_cast<std::uint64_t>(own.ru_maxrss) << 10U) + kMebibyte;
}

}  // namespace

Sampler::Sampler(SampledJob job) : job_(std::move(job)), scratch_at_start_(scratch_in_use()) {}

void Sampler::note_start(pid_t main, std::uint64_t inherited) {
  inherited_ = inherited;
  last_ = {{.pid = main, .threads = 1}};
  last_id_ = main;
  interval_ = kShortestInterval;
  sample_at_ = clock_now() + interval_;
}

void Sampler::before_reaping() {
  if (job_.limits.pids && !was_at_pids_) sample();
}

Duration Sampler::until_next_sample() const {
  return passed_ ? kLongestInterval : sample_at_ - clock_now();
}

std::optional<Limit> Sampler::exceeded() {
  if (clock_now() >= sample_at_) sample();
  return passed_;
}

ProcessSample Sampler::read_processes() const {
  // A fork storm could outrun a full listing.
  const std::uint64_t most =
      std::min<std::uint64_t>(job_.limits.pids.value_or(UINT32_MAX), UINT32_MAX);
  std::vector<pid_t> pids = job_.tree.members(2 * most + 2);
  std::ranges::sort(pids);
  ProcessSample processes;
  for (auto pid = pids.begin(); pid != pids.end() && processes.size() <= most; ++pid) {
    if (const auto usage = usage_of(job_.proc, *pid, job_.limits.memory.has_value()))
      processes.push_back(*usage);
  }
  return processes;
}

std::uint64_t Sampler::scratch_in_use() const {
  std::uint64_t bytes = 0;
  for (const std::string& path : job_.scratch) {
    if (struct statfs system{}; statfs(path.c_str(), &system) == 0)
      bytes += (system.f_blocks - system.f_bfree) * static_cast<std::uint64_t>(system.f_bsize);
  }
  return bytes;
}

std::uint64_t Sampler::divide_shared_memory(const ProcessSample& processes,
                                            std::uint64_t in_scratch) {
  const WorkTimer timer;
  MemoryUsage sum;
  for (const ProcessUsage& process : processes) {
    if (borrows_memory(process, processes)) continue;
    auto share = proportional_memory_of(job_.proc, process.pid);
    // A process can hide its pages from us, and then counts in full.
    if (const auto whole = share ? std::nullopt : usage_of(job_.proc, process.pid, true))
      share = whole->memory;
    if (share) sum = {sum.anonymous + share->anonymous, sum.shared + share->shared};
  }
  divide_at_ = clock_now() + timer.pause();
  return sum.anonymous + std::max(in_scratch, sum.shared);
}

std::uint64_t Sampler::memory_of(const ProcessSample& processes) {
  const std::uint64_t in_scratch = less(scratch_in_use(), scratch_at_start_);
  const auto [least, most] = memory_bounds(processes, in_scratch);
  const bool may_matter = most > std::max(least, memory_peak_ + inherited_) + kMebibyte;
  const bool divides = may_matter && (is_in_doubt_ || clock_now() >= divide_at_);
  return less(std::max(least, divides ? divide_shared_memory(processes, in_scratch) : 0),
              inherited_);
}

/// The kernel remembers each process's peak, even between samples. But that includes mapped files,
/// which a cgroup would have dropped, and of which there may have been more than any sample saw.
void Sampler::note_peaks(const ProcessSample& processes) {
  for (const ProcessUsage& process : processes) {
    most_resident_ = std::max(most_resident_, process.memory.peak);
    most_of_files_ = std::max(most_of_files_, process.memory.files);
  }
  if (const auto reaped = job_.reaped.max_rss_bytes.value_or(0);
      reaped > most_resident_ && is_above_inits_peak(reaped))
    most_resident_ = reaped;
  const std::uint64_t for_files = std::max(2 * most_of_files_, 4 * kMebibyte);
  memory_peak_ = std::max(memory_peak_, less(most_resident_, for_files + inherited_));
}

/// The kernel keeps no count of the forks that RLIMIT_NPROC refuses, so see whether the job was at
/// its limit.
void Sampler::note_threads(const ProcessSample& processes) {
  const std::uint64_t limit = *job_.limits.pids;
  const std::uint64_t threads = threads_in(processes);
  if (threads > limit && !job_.forks_are_refused) passed_ = Limit::pids;
  if (!job_.forks_are_refused || job_.reaped.wall) return;
  was_at_pids_ |= threads >= limit;
  // Threads vanish with their process, but the ids that they took remain.
  const pid_t id = last_process_id(job_.proc);
  const auto born = static_cast<std::uint64_t>(std::max(id - std::exchange(last_id_, id), 0));
  may_just_have_hit_pids_ = threads_in(last_) + born >= limit && !has_waited(last_, processes);
}

void Sampler::add_up(ProcessSample processes) {
  const TreeLimits& limits = job_.limits;
  if (limits.pids) note_threads(processes);
  if (limits.memory) note_peaks(processes);
  const std::uint64_t memory = limits.memory ? memory_of(processes) : 0;
  cpu_lost_ += cpu_time_lost(last_, processes);
  const Duration cpu = cpu_time_of(processes) + cpu_lost_ + job_.reaped.user.value_or(Duration()) +
                       job_.reaped.sys.value_or(Duration());
  last_ = std::move(processes);
  // A sample is not taken in an instant, so what moves between processes can be counted twice.
  is_in_doubt_ = !is_in_doubt_ && (memory > limits.memory.value_or(UINT64_MAX) ||
                                   cpu >= limits.cpu_time.value_or(Duration::max()));
  if (is_in_doubt_) return;
  memory_peak_ = std::max(memory_peak_, memory);
  cpu_used_ = cpu;
  if (limits.cpu_time && cpu >= *limits.cpu_time) passed_ = Limit::cpu_time;
  if (limits.memory && memory_peak_ > *limits.memory) passed_ = Limit::memory;
}

void Sampler::sample() {
  if (passed_) return;
  const auto activity = [this] { return std::tuple(cpu_used_, memory_peak_, threads_in(last_)); };
  const auto before = activity();
  const WorkTimer timer;
  ProcessSample processes = read_processes();
  const Duration pause = timer.pause();
  add_up(std::move(processes));
  if (is_in_doubt_) add_up(read_processes());
  interval_ = activity() == before ? std::min(2 * interval_, kIdleInterval) : kShortestInterval;
  sample_at_ = clock_now() + std::max(interval_, pause);
}

bool Sampler::pids_were_hit() const {
  // One program, or a shell and its command, fill a lower limit without ever trying for more.
  return job_.limits.pids > 2U && (was_at_pids_ || may_just_have_hit_pids_);
}

void Sampler::measure(Report& report) const {
  if (job_.limits.memory) report.measured.memory_peak_bytes = memory_peak_;
  // Children that nobody waited for are missing from rusage.
  if (job_.limits.cpu_time && report.measured.user && report.measured.sys)
    report.measured.user = std::max(*report.measured.user, cpu_used_ - *report.measured.sys);
}

}  // namespace ringfence
