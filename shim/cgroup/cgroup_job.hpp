#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/wire/requests.hpp"
#include "shim/cgroup/cgroup_host.hpp"

namespace ringfence {

/// One cgroup of a sandbox's. It keeps each file open that it has used, since every job uses the
/// same.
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
  /// Writing "0" to it moves the writer in.
  int entrance() const { return entrance_.get(); }

  /// `name` is a literal. It is open for writing too where the kernel allows that.
  Fallible<int> file(const char* name);
  Fallible<> set(const char* name, std::string_view text);
  /// The number in a file, or the one after `label` in it.
  std::optional<std::uint64_t> number(const char* name, std::string_view label = {});

 private:
  const Hierarchy& hierarchy_;
  std::string name_;
  bool exists_ = false;
  Fd directory_;
  Fd entrance_;
  std::map<std::string_view, Fd> files_;
};

/// The cgroups of a sandbox's job. They serve the next job too, if they count as new ones would.
class JobCgroups {
 public:
  /// All the jobs of a sandbox have the same kinds of limit.
  Fallible<> prepare(const CgroupHost& host, std::uint64_t sandbox, const Job& job);
  /// The next job gets new ones.
  void remove() { *this = {}; }

  /// Writing "0" to each of these moves the writer in.
  std::vector<int> entrances() const;
  std::vector<std::string> directories() const;
  /// Readable when memory may have run out, or -1. v2 needs none: it kills the whole group itself.
  int memory_alarm() const { return memory_alarm_.get(); }
  /// How long the job can run before it could possibly be out of CPU time, as of the start or the
  /// last `exceeded`.
  std::optional<Duration> cpu_time_safe_for() const;

  /// A limit that kills, if one has been hit.
  std::optional<Limit> exceeded();
  bool pids_were_hit() const;
  void measure(Report& report) const;

 private:
  Fallible<Cgroup*> group_for(const CgroupHost& host, Controller controller, std::uint64_t sandbox);
  Fallible<> create(const CgroupHost& host, std::uint64_t sandbox, const Job& job);
  Fallible<> watch_memory_v1();
  bool memory_is_as_new(std::uint64_t limit);
  bool pids_are_as_new(std::uint64_t limit);
  Fallible<> limit_memory_v1(std::uint64_t limit);
  Fallible<> limit_memory_v2(std::uint64_t limit);
  bool out_of_memory();
  std::optional<std::uint64_t> memory_peak() const;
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
};

}  // namespace ringfence
