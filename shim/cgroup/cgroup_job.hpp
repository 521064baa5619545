#pragma once

#include <list>
#include <optional>
#include <vector>

#include "core/wire/requests.hpp"
#include "shim/cgroup/cgroup_host.hpp"

namespace ringfence {

/// The cgroups of one job. They are new for each job, so that no count carries over.
class JobCgroups {
 public:
  Fallible<> create(const CgroupHost& host, std::uint64_t cell, const Job& job);

  /// Writing "0" to each of these moves the writer in.
  std::vector<int> entrances() const;
  /// Readable when memory may have run out, or -1. v2 needs none: it kills the whole group itself.
  int memory_alarm() const { return memory_alarm_.get(); }
  /// How long the job can run before it could possibly be out of CPU time.
  std::optional<Duration> cpu_time_safe_for() const;

  /// A limit that kills, if one has been hit.
  std::optional<Limit> exceeded();
  bool pids_were_hit() const;
  void measure(Report& report) const;

 private:
  struct Group {
    explicit Group(const Hierarchy& parent, std::string own_name)
        : hierarchy(parent), name(std::move(own_name)) {}
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group() { remove_cgroup(hierarchy.folder->fd(), name); }

    Fallible<> set(const char* file, std::string_view text) const;
    /// The number in a file, or the one after `label` in it.
    std::optional<std::uint64_t> number(const char* file, std::string_view label = {}) const;

    const Hierarchy& hierarchy;
    std::string name;
    Fd folder;
    Fd entrance;
  };

  Fallible<const Group*> group_for(const CgroupHost& host, Controller controller,
                                   std::uint64_t cell);
  Fallible<> limit_memory_v1();
  Fallible<> limit_memory_v2() const;
  bool out_of_memory();
  std::optional<Duration> cpu_used() const;

  std::list<Group> groups_;
  const Group* memory_ = nullptr;
  const Group* pids_ = nullptr;
  const Group* cpu_ = nullptr;
  std::uint64_t memory_limit_ = 0;
  std::uint64_t pids_limit_ = 0;
  Duration cpu_limit_{};
  Fd memory_alarm_;
};

}  // namespace ringfence
