#include "shim/limits/sampler.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/os/os.hpp"

namespace ringfence {
namespace {

constexpr Duration kUsualInterval = std::chrono::milliseconds(10);
/// For a job in which nothing changes, so that thousands of sleeping jobs cost little.
constexpr Duration kIdleInterval = std::chrono::milliseconds(100);
/// For a job that is forking its way to `pids`, where it may stay for only a moment.
constexpr Duration kHurriedInterval = std::chrono::microseconds(500);

}  // namespace

Sampler::Sampler(SampledJob job) : job_(std::move(job)) {
  if (job_.limits.memory) memory_.emplace(job_.proc, std::move(job_.scratch));
}

void Sampler::note_start(pid_t main, std::uint64_t inherited) {
  if (memory_) memory_->leave_out(inherited);
  main_ = main;
  last_ = {main, {{.pid = main, .threads = 1}}, main};
  interval_ = kUsualInterval;
  sample_at_ = clock_now() + interval_;
}

void Sampler::before_reaping() {
  if (!job_.limits.pids || was_at_pids_) return;
  // Each new process or thread takes an id, so most of the time the job cannot be near its limit.
  const pid_t born = last_process_id(job_.proc) - last_.id_before;
  if (born < 0 || is_near_pids(threads_in(last_.processes) + static_cast<std::uint64_t>(born)))
    sample();
}

bool Sampler::is_near_pids(std::uint64_t threads) const {
  return threads >= *job_.limits.pids - *job_.limits.pids / 8 * 2;
}

Duration Sampler::until_next_sample() const {
  return passed_ ? kIdleInterval : sample_at_ - clock_now();
}

std::optional<Limit> Sampler::exceeded() {
  if (clock_now() >= sample_at_) sample();
  return passed_;
}

Sampler::JobSample Sampler::read_processes() const {
  const auto last_id = [this] { return job_.limits.pids ? last_process_id(job_.proc) : 0; };
  const pid_t id_before = last_id();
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
  return {id_before, std::move(processes), last_id()};
}

/// The kernel keeps no count of the forks that RLIMIT_NPROC refuses, and a sample can miss the
/// moment. So it is enough that the job was seen near its limit, and took the ids to reach it.
void Sampler::note_threads(const JobSample& now) {
  const std::uint64_t limit = *job_.limits.pids;
  const std::uint64_t threads = threads_in(now.processes);
  if (!job_.forks_are_refused) {
    if (threads > limit) passed_ = Limit::pids;
    return;
  }
  const std::uint64_t before = threads_in(last_.processes);
  const auto with_ids_since = [&](pid_t id) {
    return before + static_cast<std::uint64_t>(std::max(now.id_after - id, 0));
  };
  const std::uint64_t most = with_ids_since(last_.id_before);
  // A fork counts against the limit from its start, but shows only at its end.
  const auto may_be_forking = static_cast<std::uint64_t>(
      std::ranges::count_if(now.processes, [this](const ProcessUsage& process) {
        return process.is_fork && process.is_runnable && process.pid != main_;
      }));
  was_at_pids_ |= threads >= limit || (most > before && most + may_be_forking >= limit &&
                                       is_near_pids(std::max(before, threads)));
  // Threads vanish with their process, but a storm of them has taken just the ids that it could.
  if (!job_.reaped.wall && most > before) {
    has_just_filled_pids_ = most >= limit && with_ids_since(last_.id_after) <= limit &&
                            !has_waited(last_.processes, now.processes);
  }
}

void Sampler::add_up(JobSample taken) {
  const ProcessSample& processes = taken.processes;
  const TreeLimits& limits = job_.limits;
  if (limits.pids) note_threads(taken);
  if (memory_) memory_peak_ = std::max(memory_peak_, memory_->peak_of_one(processes, job_.reaped));
  const std::uint64_t memory = memory_ ? memory_->now(processes, memory_peak_, is_in_doubt_) : 0;
  cpu_lost_ += cpu_time_lost(last_.processes, processes);
  const Duration cpu = cpu_time_of(processes) + cpu_lost_ + job_.reaped.user.value_or(Duration()) +
                       job_.reaped.sys.value_or(Duration());
  last_ = std::move(taken);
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
  const auto activity = [this] {
    return std::tuple(cpu_used_, memory_peak_, threads_in(last_.processes));
  };
  const auto before = activity();
  const WorkTimer timer;
  JobSample taken = read_processes();
  const Duration pause = timer.pause();
  add_up(std::move(taken));
  if (is_in_doubt_) add_up(read_processes());
  interval_ = activity() == before ? std::min(2 * interval_, kIdleInterval) : kUsualInterval;
  const Instant now = clock_now();
  // Only a new high counts, so a job that stays near its limit is not sampled this often for long.
  if (const std::uint64_t threads = threads_in(last_.processes); threads > most_threads_) {
    most_threads_ = threads;
    if (job_.forks_are_refused && 3 * threads >= *job_.limits.pids)
      hurry_until_ = now + 2 * kUsualInterval;
  }
  sample_at_ =
      now + (now < hurry_until_ && !was_at_pids_ ? kHurriedInterval : std::max(interval_, pause));
}

bool Sampler::pids_were_hit() const {
  // One program, or a shell and its command, fill a lower limit without ever trying for more.
  return job_.limits.pids > 2U && (was_at_pids_ || has_just_filled_pids_);
}

void Sampler::measure(Report& report) const {
  if (memory_)
    report.measured.memory_peak_bytes =
        memory_peak_ > 0 ? memory_peak_ : memory_never_sampled(job_.reaped);
  // Children that nobody waited for are missing from rusage.
  if (job_.limits.cpu_time && report.measured.user && report.measured.sys)
    report.measured.user = std::max(*report.measured.user, cpu_used_ - *report.measured.sys);
}

}  // namespace ringfence
