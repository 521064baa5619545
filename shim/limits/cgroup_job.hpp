#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/wire/requests.hpp"
#include "shim/limits/cgroup_host.hpp"
#include "shim/limits/memory_peak.hpp"
#include "shim/limits/tree_limits.hpp"

namespace ringfence {

/// One of a sandbox's cgroups. Its control files stay open, since every job uses the same ones.
class Cgroup {
 public:
  Cgroup(const Hierarchy& hierarchy, std::uint64_t sandbox)
      : hierarchy_(hierarchy), name_(job_cgroup_name(sandbox)) {}
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  Fallible<> create();
  const Hierarchy& hierarchy() const { return hierarchy_; }
  std::string path() const { return hierarchy_.directory->path() + '/' + name_; }
  bool is_v2() const { return hierarchy_.is_v2; }
  /// A process joins the cgroup by writing "0" to this descriptor.
  int join_fd() const { return join_fd_.get(); }

  /// Opens a control file, for writing too if allowed. `name` is kept, so it must be a literal.
  Fallible<int> file(const char* name);
  Fallible<> set(const char* name, std::string_view text);
  /// Empty if the file cannot be read.
  std::string text(const char* name);
  /// The number in a file, or the one after `label` in it.
  std::optional<std::uint64_t> number(const char* name, std::string_view label = {});

 private:
  const Hierarchy& hierarchy_;
  std::string name_;
  bool exists_ = false;
  Fd directory_;
  Fd join_fd_;
  std::map<std::string_view, Fd> files_;
};

/// The cgroups of a sandbox's job. The next job reuses them if their counters are as good as new.
class JobCgroups {
 public:
  /// All the jobs of a sandbox have the same kinds of limit.
  Fallible<> prepare(const CgroupHost& host, std::uint64_t sandbox, const TreeLimits& job,
                     Duration longest_reading_interval);
  /// Removes the cgroups, so that the next job gets new ones.
  void remove() { *this = {}; }

  /// A process joins the cgroups by writing "0" to each of these descriptors.
  std::vector<int> join_fds() const;
  std::vector<std::string> directories() const;
  /// An eventfd that signals a possible OOM, or -1. On v2 the kernel kills the whole group itself.
  int memory_alarm() const { return memory_alarm_.get(); }
  /// When `exceeded` must be called next, as of the start or the last call.
  std::optional<Duration> until_next_check() const;

  /// The memory or CPU time limit, if the job has hit it and must be killed.
  std::optional<Limit> exceeded();
  bool pids_were_hit() const;
  void measure(Report& report);

 private:
  Fallible<Cgroup*> group_for(const CgroupHost& host, Controller controller, std::uint64_t sandbox);
  Fallible<> create(const CgroupHost& host, std::uint64_t sandbox, const TreeLimits& job);
  Fallible<> watch_memory_v1();
  bool memory_is_as_new(std::uint64_t limit);
  bool pids_are_as_new(std::uint64_t limit);
  Fallible<> limit_memory_v1(std::uint64_t limit);
  Fallible<> limit_memory_v2(std::uint64_t limit);
  bool out_of_memory();
  std::optional<std::uint64_t> memory_peak() const;
  MemoryReading read_memory() const;
  void follow_memory();
  std::optional<Duration> cpu_used() const;

  std::list<Cgroup> groups_;
  Cgroup* memory_ = nullptr;
  Cgroup* pids_ = nullptr;
  Cgroup* cpu_ = nullptr;
  bool ran_out_of_memory_ = false;
  Duration cpu_before_{};
  Duration cpu_last_seen_{};
  std::uint64_t memory_limit_ = 0;
  std::uint64_t pids_limit_ = 0;
  Duration cpu_limit_{};
  Fd memory_alarm_;

  MemoryPeak peak_;
  std::optional<std::uint64_t> last_charged_;
  Duration reading_interval_{};
  Duration longest_reading_interval_{};
  Instant read_memory_at_{};
};

}  // namespace ringfence
