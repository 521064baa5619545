#include "shim/limits/cgroup_job.hpp"

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::uint64_t kMostPids = 1U << 22U;
/// Memory that earlier jobs left charged, such as page cache, counts in the peak and may count
/// against the limit. A cgroup is reused only if that is at most 1 MiB, and 1/32 of the limit.
constexpr std::uint64_t kMostLeftCharged = 1U << 20U;
constexpr std::uint64_t kLimitToLeftCharged = 32;

const char* peak_file(const Cgroup& group) {
  return group.is_v2() ? "memory.peak" : "memory.max_usage_in_bytes";
}
constexpr const char* kPeakWithSwap = "memory.memsw.max_usage_in_bytes";

/// The memory is read this often while it changes, and ever less often while it does not.
constexpr Duration kReadingInterval = std::chrono::milliseconds(10);

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view label) {
  return to_number<std::uint64_t>(value_named(text, label, ' '));
}

bool host_has_swap() {
  struct sysinfo info {};
  return sysinfo(&info) != 0 || info.totalswap > 0;
}

}  // namespace

Cgroup::~Cgroup() {
  if (exists_) remove_cgroup(hierarchy_.directory->fd(), name_);
}

Fallible<> Cgroup::create() {
  const OwnedDirectory& parent = *hierarchy_.directory;
  RF_CHECK(checked(mkdirat(parent.fd(), name_.c_str(), S_IRWXU), Stage::cgroup, "make a cgroup in",
                   parent.path()));
  exists_ = true;
  directory_ = RF_TRY(open_at(parent.fd(), name_, O_PATH | O_DIRECTORY));
  // Moving one thread through v1's `tasks` avoids the machine-wide lock that `cgroup.procs` takes.
  join_fd_ = RF_TRY(open_at(directory_.get(), is_v2() ? "cgroup.procs" : "tasks", O_WRONLY));
  return Ok{};
}

Fallible<int> Cgroup::file(const char* name) {
  Fd& kept = files_[name];
  for (const int flags : {O_RDWR, O_RDONLY, O_WRONLY}) {
    if (kept) break;
    auto opened = open_at(directory_.get(), name, flags);
    if (!opened && (opened.error().code != EACCES || flags == O_WRONLY)) return opened.error();
    if (opened) kept = std::move(*opened);
  }
  return kept.get();
}

Fallible<> Cgroup::set(const char* name, std::string_view text) {
  const auto fd = file(name);
  if (fd && write(*fd, text.data(), text.size()) >= 0) return Ok{};
  return os_error(Stage::cgroup, "set the cgroup's", name, fd ? errno : fd.error().code);
}

std::string Cgroup::text(const char* name) {
  const auto fd = file(name);
  return fd ? current_text(*fd) : std::string();
}

std::optional<std::uint64_t> Cgroup::number(const char* name, std::string_view label) {
  return label.empty() ? to_number<std::uint64_t>(trim(text(name)))
                       : number_after(text(name), label);
}

Fallible<Cgroup*> JobCgroups::group_for(const CgroupHost& host, Controller controller,
                                        std::uint64_t sandbox) {
  const Hierarchy* hierarchy = RF_TRY(host.hierarchy(controller));
  for (Cgroup& group : groups_) {
    if (&group.hierarchy() == hierarchy) return &group;
  }
  RF_CHECK(groups_.emplace_back(*hierarchy, sandbox).create());
  return &groups_.back();
}

Fallible<> JobCgroups::watch_memory_v1() {
  memory_alarm_ =
      RF_TRY(checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), Stage::cgroup, "make an eventfd"));
  const int control = RF_TRY(memory_->file("memory.oom_control"));
  return memory_->set("cgroup.event_control",
                      std::to_string(memory_alarm_.get()) + ' ' + std::to_string(control));
}

Fallible<> JobCgroups::create(const CgroupHost& host, std::uint64_t sandbox,
                              const TreeLimits& job) {
  if (job.memory) memory_ = RF_TRY(group_for(host, Controller::memory, sandbox));
  if (job.pids) pids_ = RF_TRY(group_for(host, Controller::pids, sandbox));
  if (job.cpu_time) cpu_ = RF_TRY(group_for(host, Controller::cpu_time, sandbox));
  return memory_ != nullptr && !memory_->is_v2() ? watch_memory_v1() : Ok{};
}

bool JobCgroups::memory_is_as_new(std::uint64_t limit) {
  if (ran_out_of_memory_ || out_of_memory()) return false;
  // v2 can reset the peak since Linux 6.12. On older kernels it must have been low in every job.
  (void)memory_->set(peak_file(*memory_), "0");
  if (!memory_->is_v2()) {
    const auto reset = memory_->set(kPeakWithSwap, "0");
    if (!reset && reset.error().code != ENOENT) return false;
  }
  return memory_peak().value_or(UINT64_MAX) <=
         std::min(kMostLeftCharged, limit / kLimitToLeftCharged);
}

/// Neither counter can be reset, and `pids_were_hit` reads both.
bool JobCgroups::pids_are_as_new(std::uint64_t limit) {
  return pids_->number("pids.events", "max") == 0U &&
         pids_->number("pids.peak").value_or(0) < limit;
}

Fallible<> JobCgroups::limit_memory_v1(std::uint64_t limit) {
  const std::string bytes = limit == kUnlimited ? "-1" : std::to_string(limit);
  const auto cap_swap = [&]() -> Fallible<> {
    auto capped = memory_->set("memory.memsw.limit_in_bytes", bytes);
    if (capped || capped.error().code != ENOENT) return capped;
    return limit == kUnlimited ? Ok{} : memory_->set("memory.swappiness", "0");
  };
  // The kernel requires the memsw limit to be at least the memory limit, so the order matters.
  const bool rises = memory_limit_ != 0 && limit > memory_limit_;
  if (rises) RF_CHECK(cap_swap());
  RF_CHECK(memory_->set("memory.limit_in_bytes", bytes));
  return rises ? Ok{} : cap_swap();
}

Fallible<> JobCgroups::limit_memory_v2(std::uint64_t limit) {
  const bool is_limited = limit != kUnlimited;
  RF_CHECK(memory_->set("memory.max", is_limited ? std::to_string(limit) : "max"));
  RF_CHECK(memory_->set("memory.oom.group", is_limited ? "1" : "0"));
  auto capped = memory_->set("memory.swap.max", is_limited ? "0" : "max");
  if (capped || capped.error().code != ENOENT) return capped;
  if (!is_limited || !host_has_swap()) return Ok{};
  return Fault{Stage::cgroup, ENOTSUP,
               "the memory limit cannot be enforced: this kernel does not account for swap; boot "
               "with swapaccount=1, or run swapoff -a"};
}

Fallible<> JobCgroups::prepare(const CgroupHost& host, std::uint64_t sandbox, const TreeLimits& job,
                               Duration longest_reading_interval) {
  if ((memory_ != nullptr && !memory_is_as_new(*job.memory)) ||
      (pids_ != nullptr && !pids_are_as_new(*job.pids)))
    remove();
  if (groups_.empty()) RF_CHECK(create(host, sandbox, job));
  if (memory_ != nullptr) {
    RF_CHECK(memory_->is_v2() ? limit_memory_v2(*job.memory) : limit_memory_v1(*job.memory));
    memory_limit_ = *job.memory;
    peak_ = {};
    last_charged_.reset();
    reading_interval_ = kReadingInterval;
    longest_reading_interval_ = longest_reading_interval;
    read_memory_at_ = clock_now() + kReadingInterval;
  }
  if (pids_ != nullptr) {
    pids_limit_ = std::min(*job.pids, kMostPids);
    RF_CHECK(pids_->set("pids.max", std::to_string(pids_limit_)));
  }
  if (cpu_ != nullptr) {
    cpu_limit_ = *job.cpu_time;
    cpu_before_ = cpu_last_seen_ = {};
    const auto used = cpu_used();
    if (!used) return Fault{Stage::cgroup, ENOTSUP, "cannot read the cgroup's CPU time"};
    cpu_before_ = *used;
  }
  return Ok{};
}

std::optional<std::uint64_t> JobCgroups::memory_peak() const {
  return memory_->number(peak_file(*memory_));
}

MemoryReading JobCgroups::read_memory() const {
  // Read the peak first: caches that grow before they are read then make the result lower.
  const std::uint64_t peak = memory_peak().value_or(0);
  // The other figures take longer to read than so small a peak is worth.
  if (peak <= kMostLeftCharged) return {peak};
  const std::string figures = memory_->text("memory.stat");
  const auto figure = [&](const char* in_v1, const char* in_v2) {
    return number_after(figures, memory_->is_v2() ? in_v2 : in_v1).value_or(0);
  };
  const std::uint64_t shared = figure("shmem", "shmem");
  return {peak, figure("rss", "anon") + shared, std::max(figure("cache", "file"), shared) - shared,
          (memory_->is_v2() ? number_after(figures, "slab")
                            : memory_->number("memory.kmem.usage_in_bytes"))
              .value_or(0)};
}

void JobCgroups::follow_memory() {
  const Instant now = clock_now();
  if (now < read_memory_at_) return;
  const auto charged =
      memory_->number(memory_->is_v2() ? "memory.current" : "memory.usage_in_bytes");
  const bool has_changed = std::exchange(last_charged_, charged) != charged;
  if (has_changed) peak_.add(read_memory());
  reading_interval_ =
      has_changed ? kReadingInterval : std::min(2 * reading_interval_, longest_reading_interval_);
  read_memory_at_ = now + reading_interval_;
}

std::vector<int> JobCgroups::join_fds() const {
  std::vector<int> fds;
  for (const Cgroup& group : groups_) fds.push_back(group.join_fd());
  return fds;
}

std::vector<std::string> JobCgroups::directories() const {
  std::vector<std::string> paths;
  for (const Cgroup& group : groups_) paths.push_back(group.path());
  return paths;
}

std::optional<Duration> JobCgroups::cpu_used() const {
  const bool is_v2 = cpu_->is_v2();
  const auto used = is_v2 ? cpu_->number("cpu.stat", "usage_usec") : cpu_->number("cpuacct.usage");
  if (!used) return std::nullopt;
  return Duration(*used * (is_v2 ? 1000 : 1)) - cpu_before_;
}

std::optional<Duration> JobCgroups::until_next_check() const {
  const auto until_reading =
      memory_ != nullptr ? std::optional(read_memory_at_ - clock_now()) : std::nullopt;
  if (cpu_ == nullptr) return until_reading;
  // All CPUs count, since a job may widen its own affinity.
  static const int cpus = std::max(get_nprocs_conf(), 1);
  const Duration left = (cpu_limit_ - cpu_last_seen_) / cpus;
  return std::min(std::max<Duration>(left, std::chrono::milliseconds(2)),
                  until_reading.value_or(Duration::max()));
}

bool JobCgroups::out_of_memory() {
  if (memory_->is_v2()) return memory_->number("memory.events", "oom") > 0U;
  eventfd_t alarms = 0;
  if (eventfd_read(memory_alarm_.get(), &alarms) != 0) return false;
  // The eventfd also fires when an ancestor cgroup runs out, which is not the job's doing.
  constexpr std::uint64_t kLargestCharge = 4U << 20U;
  const std::uint64_t peak =
      std::max(memory_peak().value_or(0), memory_->number(kPeakWithSwap).value_or(0));
  return peak + kLargestCharge >= memory_limit_;
}

std::optional<Limit> JobCgroups::exceeded() {
  const auto used = cpu_ != nullptr ? cpu_used() : std::nullopt;
  cpu_last_seen_ = used.value_or(cpu_limit_);
  if (memory_ != nullptr) follow_memory();
  if (memory_ != nullptr && out_of_memory()) {
    ran_out_of_memory_ = true;
    return Limit::memory;
  }
  if (used >= cpu_limit_) return Limit::cpu_time;
  return std::nullopt;
}

bool JobCgroups::pids_were_hit() const {
  if (pids_ == nullptr || pids_->number("pids.events", "max").value_or(0) == 0) return false;
  // `pids.events` also counts forks that an ancestor refused. Linux 6.1 added `pids.peak`.
  return pids_->number("pids.peak").value_or(pids_limit_) >= pids_limit_;
}

void JobCgroups::measure(Report& report) {
  if (memory_ != nullptr) {
    report.enforced.add({Feature::cgroup_memory});
    const MemoryReading last = read_memory();
    peak_.add_last(last, report.measured.max_rss_bytes.value_or(0));
    // Before the kernel gives up on a cgroup, it has dropped all the caches that it can.
    report.measured.memory_peak_bytes = ran_out_of_memory_ ? last.peak : peak_.bytes();
  }
  if (pids_ != nullptr) report.enforced.add({Feature::cgroup_pids});
  if (cpu_ == nullptr || !report.measured.user || !report.measured.sys) return;
  report.enforced.add({Feature::cgroup_cpu_time});
  // Children that nobody waited for are missing from rusage, but not from the cgroup.
  report.measured.user =
      std::max(*report.measured.user, cpu_used().value_or(Duration::zero()) - *report.measured.sys);
}

}  // namespace ringfence
