#include "shim/cgroup/cgroup_job.hpp"

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

constexpr std::uint64_t kMostPids = 1U << 22U;

bool host_has_swap() {
  struct sysinfo info {};
  return sysinfo(&info) != 0 || info.totalswap > 0;
}

}  // namespace

Fallible<> JobCgroups::Group::set(const char* file, std::string_view text) const {
  auto written = write_setting(folder.get(), file, text);
  if (written) return written;
  return os_error(Stage::cgroup, "set the cgroup's", file, written.error().code);
}

std::optional<std::uint64_t> JobCgroups::Group::number(const char* file,
                                                       std::string_view label) const {
  const auto text = read_file(folder.get(), file);
  if (!text) return std::nullopt;
  if (label.empty()) return to_number<std::uint64_t>(trim(*text));
  for (const std::string_view line : split(*text, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 2 && words[0] == label) return to_number<std::uint64_t>(words[1]);
  }
  return std::nullopt;
}

Fallible<const JobCgroups::Group*> JobCgroups::group_for(const CgroupHost& host,
                                                         Controller controller,
                                                         std::uint64_t cell) {
  const Hierarchy* hierarchy = RF_TRY(host.hierarchy(controller));
  for (const Group& group : groups_) {
    if (&group.hierarchy == hierarchy) return &group;
  }
  const std::string name = job_cgroup_name(cell);
  RF_CHECK(checked(mkdirat(hierarchy->folder->fd(), name.c_str(), S_IRWXU), Stage::cgroup,
                   "make a cgroup in", hierarchy->folder->path()));
  Group& group = groups_.emplace_back(*hierarchy, name);
  group.folder = RF_TRY(open_at(hierarchy->folder->fd(), name, O_PATH | O_DIRECTORY));
  // Moving one thread through v1's `tasks` avoids a lock on every process of the machine.
  group.entrance =
      RF_TRY(open_at(group.folder.get(), hierarchy->is_v2 ? "cgroup.procs" : "tasks", O_WRONLY));
  return &group;
}

Fallible<> JobCgroups::limit_memory_v1() {
  const std::string bytes = std::to_string(memory_limit_);
  RF_CHECK(memory_->set("memory.limit_in_bytes", bytes));
  if (auto capped = memory_->set("memory.memsw.limit_in_bytes", bytes); !capped) {
    if (capped.error().code != ENOENT) return capped;
    RF_CHECK(memory_->set("memory.swappiness", "0"));
  }
  memory_alarm_ =
      RF_TRY(checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), Stage::cgroup, "make an eventfd"));
  const Fd control = RF_TRY(open_at(memory_->folder.get(), "memory.oom_control", O_RDONLY));
  return memory_->set("cgroup.event_control",
                      std::to_string(memory_alarm_.get()) + ' ' + std::to_string(control.get()));
}

Fallible<> JobCgroups::limit_memory_v2() const {
  RF_CHECK(memory_->set("memory.max", std::to_string(memory_limit_)));
  RF_CHECK(memory_->set("memory.oom.group", "1"));
  auto capped = memory_->set("memory.swap.max", "0");
  if (capped || capped.error().code != ENOENT) return capped;
  if (!host_has_swap()) return Ok{};
  return Fault{Stage::cgroup, ENOTSUP,
               "the memory limit cannot be enforced: this kernel does not account for swap; boot "
               "with swapaccount=1, or run swapoff -a"};
}

Fallible<> JobCgroups::create(const CgroupHost& host, std::uint64_t cell, const Job& job) {
  if (job.memory) {
    memory_ = RF_TRY(group_for(host, Controller::memory, cell));
    memory_limit_ = *job.memory;
    RF_CHECK(memory_->hierarchy.is_v2 ? limit_memory_v2() : limit_memory_v1());
  }
  if (job.pids) {
    pids_ = RF_TRY(group_for(host, Controller::pids, cell));
    pids_limit_ = std::min(*job.pids, kMostPids);
    RF_CHECK(pids_->set("pids.max", std::to_string(pids_limit_)));
  }
  if (job.cpu_time) {
    cpu_ = RF_TRY(group_for(host, Controller::cpu_time, cell));
    cpu_limit_ = *job.cpu_time;
    if (!cpu_used()) return Fault{Stage::cgroup, ENOTSUP, "cannot read the cgroup's CPU time"};
  }
  return Ok{};
}

std::vector<int> JobCgroups::entrances() const {
  std::vector<int> fds;
  for (const Group& group : groups_) fds.push_back(group.entrance.get());
  return fds;
}

std::optional<Duration> JobCgroups::cpu_used() const {
  const bool is_v2 = cpu_->hierarchy.is_v2;
  const auto used = is_v2 ? cpu_->number("cpu.stat", "usage_usec") : cpu_->number("cpuacct.usage");
  if (!used) return std::nullopt;
  return Duration(*used * (is_v2 ? 1000 : 1));
}

std::optional<Duration> JobCgroups::cpu_time_safe_for() const {
  if (cpu_ == nullptr) return std::nullopt;
  // All CPUs count, since a job may widen its own affinity.
  const Duration left = (cpu_limit_ - cpu_used().value_or(cpu_limit_)) / std::max(get_nprocs(), 1);
  return std::max<Duration>(left, std::chrono::milliseconds(2));
}

bool JobCgroups::out_of_memory() {
  if (memory_->hierarchy.is_v2) return memory_->number("memory.events", "oom") > 0U;
  eventfd_t alarms = 0;
  if (eventfd_read(memory_alarm_.get(), &alarms) != 0) return false;
  // The alarm also rings when a cgroup above ours runs out, which is not the job's doing.
  constexpr std::uint64_t kLargestCharge = 4U << 20U;
  const std::uint64_t peak =
      std::max(memory_->number("memory.max_usage_in_bytes").value_or(0),
               memory_->number("memory.memsw.max_usage_in_bytes").value_or(0));
  return peak + kLargestCharge >= memory_limit_;
}

std::optional<Limit> JobCgroups::exceeded() {
  if (memory_ != nullptr && out_of_memory()) return Limit::memory;
  if (cpu_ != nullptr && cpu_used() >= cpu_limit_) return Limit::cpu_time;
  return std::nullopt;
}

bool JobCgroups::pids_were_hit() const {
  if (pids_ == nullptr || pids_->number("pids.events", "max").value_or(0) == 0) return false;
  // That count includes the forks that a cgroup above refused. Before Linux 6.1 there is no peak.
  return pids_->number("pids.peak").value_or(pids_limit_) >= pids_limit_;
}

void JobCgroups::measure(Report& report) const {
  if (memory_ != nullptr) {
    report.enforced.add({Feature::cgroup_memory});
    report.measured.memory_peak_bytes =
        memory_->number(memory_->hierarchy.is_v2 ? "memory.peak" : "memory.max_usage_in_bytes");
  }
  if (pids_ != nullptr) report.enforced.add({Feature::cgroup_pids});
  if (cpu_ == nullptr || !report.measured.user || !report.measured.sys) return;
  report.enforced.add({Feature::cgroup_cpu_time});
  // Children that nobody waited for are missing from rusage, but not from the cgroup.
  report.measured.user =
      std::max(*report.measured.user, cpu_used().value_or(Duration::zero()) - *report.measured.sys);
}

}  // namespace ringfence
